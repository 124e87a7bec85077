"""Provides the `golden_tensors` fixture.

pytest loads this in every run. So it imports tensorcmp only when used, and avoids the names
`golden` and `--update-goldens`, which other plugins have.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pytest

_UPDATED = "tensorcmp updated"
_MAX_NAME_LENGTH = 200


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tensorcmp").addoption(
        "--update-golden-tensors",
        action="store_true",
        help="save what tests give golden_tensors as their golden files",
    )


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for reports in terminalreporter.stats.values():
        for report in (each for each in reports if getattr(each, "when", None) == "teardown"):
            for key, path in report.user_properties:
                if key == _UPDATED:
                    terminalreporter.write_line(f"updated {path}")


class Golden:
    """Compares values with those that an earlier run of the same test saved."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._request = request
        self._used: set[str] = set()

    def path(self, name: str = "") -> Path:
        """Returns goldens/MODULE/TEST[~NAME].safetensors, beside the test's file."""
        # The test's ID would not do, since pytest-xdist may add a group's name to it.
        nodes = self._request.node.listchain()
        module = self._request.path
        test = "::".join(n.name for n in nodes if isinstance(n, pytest.Class | pytest.Item))
        stem = "~".join(
            quote(part, safe="[]", errors="backslashreplace").replace("~", "%7E")
            for part in [test.replace("::", ".", 1 if self._request.cls else 0), name]
            if part
        )
        if len(stem) > _MAX_NAME_LENGTH:
            stem = stem[: _MAX_NAME_LENGTH - 16] + hashlib.sha256(stem.encode()).hexdigest()[:16]
        return module.parent / "goldens" / module.stem / f"{stem}.safetensors"

    def __call__(self, value: Any, name: str = "", **options: Any) -> None:
        """Fails the test unless a tensor, or a nest of them, matches its golden.

        Args:
            value: Whatever tensorcmp.compare takes.
            name: Tells apart the goldens of one test.
            **options: As for tensorcmp.compare, but `check_dtype` is on by default.
        """
        __tracebackhide__ = True
        from tensorcmp import _goldens

        if name in self._used:
            raise ValueError("this test has used that golden already; give each call its own name")
        self._used.add(name)
        path = self.path(name)
        updates = self._request.config.getoption("update_golden_tensors")
        if updates and _goldens.update(value, path, options):
            self._request.node.user_properties.append((_UPDATED, str(path)))
        if not path.exists():
            pytest.fail(f"the golden {path} is missing; pytest --update-golden-tensors saves it")
        _goldens.check(value, path, options)


@pytest.fixture
def golden_tensors(request: pytest.FixtureRequest) -> Golden:
    """Call it with a tensor or a nest of them, to compare that with the test's golden file."""
    return Golden(request)
