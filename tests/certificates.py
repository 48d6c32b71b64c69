"""Throwaway certificates, made by the openssl command."""

import subprocess

from harness import tool

PASSWORD_HASH = "$2b$04$1YiU/ZxeMO5t5yMF9PbV2u.M8yu9OapaQghM.Q81nKdIcqGrAslXu"  # of "open: sesame"


def certify(directory, name, signer=None, names="IP:127.0.0.1,IP:::1"):
    """Writes NAME.crt and NAME.key. With no signer it is an authority, and signs itself."""
    command = f"""req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name}
        -keyout {name}.key -out {name}.crt -addext subjectAltName={names}"""
    if signer:
        command += f" -CA {signer}.crt -CAkey {signer}.key -addext basicConstraints=CA:FALSE"
    subprocess.run(
        [tool("openssl"), *command.split()], cwd=directory, check=True, capture_output=True
    )
    return directory / f"{name}.crt"
