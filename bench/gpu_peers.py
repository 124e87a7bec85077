"""Races the Python package against PyTorch on a GPU. gpu-check runs it.

It exits with 77 if PyTorch is not installed, or sees no GPU.
"""

import argparse
import importlib.util
import sys

SKIPPED = 77


def race_all(shrink: int) -> None:
    import torch
    from calls import noise, race_layouts, race_many
    from racing import race
    from rivals import Case

    def race_calls(row: str, case: Case) -> None:
        race(f"{row}/assert_close", case.asserted(), case.torch())
        race(f"{row}/compare", case.ours(), case.torch())

    count = 1 << 28 - shrink
    for name, dtype in {"f32": torch.float32, "bf16": torch.bfloat16}.items():
        dense = noise(count, dtype)
        # The tails of so much noise would fail the default tolerance.
        dense = Case(dense.actual, dense.expected, atol=16 * torch.finfo(dtype).eps)
        race_calls(f"{name}/large", dense)
        race_layouts(name, dense)
    for log2_size in (10, 20, 24):
        race_calls(f"f32/2^{log2_size}", noise(min(1 << log2_size, count), torch.float32))
    race_many("1,000 tensors", [noise(1024, torch.float32) for _ in range(1000)])

    # A real kernel's errors are not in proportion to its values, and some of them are far larger.
    side = 1 << count.bit_length() // 2
    a, b = (torch.randn(side, 256) for _ in range(2))
    product = Case(a.bfloat16() @ b.bfloat16().T, (a @ b.T).bfloat16(), atol=1)
    usual = dense.ours()._replace(name="noise")
    race("bf16/matmul/compare", product.ours(), usual)
    rectified = Case(product.actual.relu(), product.expected.relu(), atol=1)
    race("bf16/matmul/rectified", rectified.ours(), usual)
    failing = Case(product.actual, product.expected)
    race("bf16/matmul/failing", failing.ours(), usual, failing.torch())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--shrink", type=int, default=0, help="divide sizes by two to this power")
    arguments = parser.parse_args()
    if importlib.util.find_spec("torch") is None:
        return SKIPPED
    import torch
    from racing import set_rounds

    if arguments.device == "cuda" and not torch.cuda.is_available():
        return SKIPPED
    torch.set_default_device(arguments.device)
    torch.manual_seed(0)
    set_rounds(15)
    race_all(arguments.shrink)
    return 0


if __name__ == "__main__":
    sys.exit(main())
