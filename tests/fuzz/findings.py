"""Inputs that once broke a property.

Each is (target, the name of a seed or else the input itself, (old, new)...).
"""

ALL = dict(
    version_cut_short=("values", "1." * 70 + "1"),
    version_with_two_colons=("values", "1::"),
    pkey_of_17_bits=("node", "one_card", ("0xffff", "0x1ffff")),
    escape_in_an_error=(
        "capture",
        "kernel",
        ('"mlx5_0", "error": ""', '"%1b%ff", "error": "failed"'),
    ),
    escape_in_a_port=("capture", "kernel", (r"{\"mlx5_0:1\"", r"{\"mlx5_0:\\u001b\"")),
    escape_in_a_guid=("capture", "kernel", ("0000:0001", r"\\u001b")),
    endless_device_name=(
        "capture",
        "mad",
        ("^mlx", "^m.*x$"),
        ('"text": "mlx5_0"', f'"text": "{"m" * 60000}"'),
    ),
    escape_in_a_survey=("documents", "sample_2", ("leaf07", r"\u001b")),
    escape_in_a_held_link=("documents", "sample_3", ("mlx5_1:1", r"\u001b")),
    largest_count=("documents", "sample_0", ('row": 2', 'row": 1073741824')),
    word_for_a_switch=("requests", "@@ arguments\ncheck\n--json=maybe"),
    escape_in_a_pod=("cluster", "sample_0", ('"job"', r'"\u001b"')),
    line_end_in_a_lease=("cluster", "sample_0", ("slot-0", r"slot\r\n")),
)
