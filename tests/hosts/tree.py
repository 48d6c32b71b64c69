"""Files under a scratch root."""

import os
import shutil
from pathlib import Path


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def path(self, name: str) -> Path:
        return self.root / name.lstrip("/")

    def write(self, name: str, value: object) -> None:
        """Writes a value, and gives text a final newline as sysfs does.

        The file is overwritten before it is truncated, so that a concurrent reader never finds it
        empty.
        """
        data = value if isinstance(value, bytes) else f"{value}\n".encode()
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o644), "wb") as file:
            file.write(data)
            file.truncate()

    def write_all(self, directory: str, **values: object) -> None:
        for name, value in values.items():
            self.write(f"{directory}/{name}", value)

    def read(self, name: str) -> str:
        return self.path(name).read_text().strip()

    def add(self, name: str, amount: int) -> None:
        self.write(name, int(self.read(name)) + amount)

    def append(self, name: str, line: str) -> None:
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        with self.path(name).open("a") as file:
            file.write(line + "\n")

    def mkdir(self, name: str) -> None:
        self.path(name).mkdir(parents=True, exist_ok=True)

    def link(self, name: str, target: str) -> None:
        """A relative link, as sysfs has them, to another path of the tree."""
        self.raw_link(name, os.path.relpath(self.path(target), self.path(name).parent))

    def raw_link(self, name: str, text: str) -> None:
        self.remove(name)
        self.path(name).parent.mkdir(parents=True, exist_ok=True)
        self.path(name).symlink_to(text)

    def remove(self, name: str) -> None:
        path = self.path(name)
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
