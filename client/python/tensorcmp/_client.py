"""Defines the public functions, and chooses where they run."""

import contextlib
import functools
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import _native
from ._differential import Differential, DifferentialRun
from ._distributed import on_every_rank
from ._dot_product import make_reference
from ._generate import Inputs
from ._gpu_memory import with_gpu_memory
from ._layer_check import LayerCheck, LayerChecker
from ._layers import Patterns
from ._like_torch import TorchRules, plain_check
from ._named import NameMap, PairingOptions, name_sides
from ._native import Error, InvalidArgumentError, Report
from ._operand import tensorcmp_dtype
from ._pairs import drop_unpartnered, make_pairs
from ._plain import read_plain, read_single
from ._recording import Shard, make_recording
from ._trees import name_of

Message = str | Callable[[str], str] | None
File = str | os.PathLike[str] | None
Seconds = float | str | None


class Client:
    """Compares in this process or on a server. Several threads may use one client.

    Args:
        address: A server's HOST:PORT or unix:PATH, or several with commas between them. With none
            and no `backend`, each call uses what TENSORCMP_SERVER then names, or else this process.
        backend: Compares in this process. "auto" uses a GPU for the pairs that have an operand on
            one; "cuda" and "cpu" use that backend for all.
        threads: In this process, the most CPU threads to use. 0 is one for each core.
        fallback: With a server, lets a GPU tensor that cannot go by handle go as a device copy or
            a stream. Otherwise its pair is an error.

    The other arguments are for servers, and are the command's flags of those names. Each defaults
    to its environment variable, such as TENSORCMP_TOKEN_FILE. Times are seconds, or text like "2m".
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        backend: str | None = None,
        threads: int = 0,
        fallback: bool = True,
        tls: bool | None = None,
        tls_ca: File = None,
        tls_cert: File = None,
        tls_key: File = None,
        tls_name: str | None = None,
        token_file: File = None,
        timeout: Seconds = None,
        patience: Seconds = None,
        silence: Seconds = None,
        streams: int | None = None,
        expected_file_ranges: bool | None = None,
    ) -> None:
        if address is not None and (backend is not None or threads != 0):
            raise InvalidArgumentError("backend and threads are for a client without an address")
        settings: dict[str, Any] = dict(tls=tls, tls_ca=tls_ca, tls_cert=tls_cert, tls_key=tls_key)
        settings.update(tls_name=tls_name, token_file=token_file)
        settings.update(expected_file_ranges=expected_file_ranges)
        settings.update(timeout=timeout, patience=patience, silence=silence, streams=streams)
        self._settings = tuple(
            (name, os.fspath(value) if isinstance(value, os.PathLike) else str(value))
            for name, value in settings.items()
            if value is not None
        )
        if backend is not None and self._settings:
            raise InvalidArgumentError(f"{self._settings[0][0]} is for a client without a backend")
        self._address, self._backend = address, backend
        self._threads, self._fallback = threads, bool(fallback)
        if address is not None or backend is not None:
            self._native()

    def _native(self) -> _native.Client:
        address = self._address
        if address is None and self._backend is None:
            address = os.environ.get("TENSORCMP_SERVER", "").strip() or None
        if address is None:
            return _local(self._backend or "auto", self._threads)
        if _first_grpc_process() != os.getpid():
            raise Error(
                "this process was forked from one that had a server's client, which gRPC does not "
                "survive; use multiprocessing's spawn or forkserver method"
            )
        environment = tuple(map(os.environ.get, _native.REMOTE_VARIABLES))
        return _remote(address, self._fallback, self._settings, environment)

    @on_every_rank
    def compare(
        self,
        actual: Any,
        expected: Any,
        *,
        bound: Any = None,
        baseline: Any = None,
        mask: Any = None,
        policy: File = None,
        name: str = "",
        allow_missing: bool = False,
        include: Patterns = (),
        exclude: Patterns = (),
        rename: Mapping[str, str] | None = None,
        name_map: NameMap = None,
        by_position: bool = False,
        permute: str | Sequence[int] | None = None,
        reshape: bool = False,
        shard: Shard = None,
        labels: Mapping[str, object] | None = None,
        **options: Any,
    ) -> Report:
        """Compares two tensors, or two nests of them, and returns the report.

        A failure raises nothing: test the report, which is true only if everything passed. With a
        file from `load`, or an argument from `include` to `reshape`, tensors pair up by their names
        in the report, as the command pairs them.

        Args:
            actual: The output under test.
            expected: The reference. It may be another framework's, or on another device.
            bound: For the rule "dot-product", nested as `expected` is.
            baseline: A known-good run at actual's precision, nested likewise. It implies the rule
                "auto", or "baseline" if the options are that rule's.
            mask: True, or 1, where elements count. It is broadcast to each tensor's shape. In a
                nest, the tensors that have no mask are compared whole.
            policy: A policy file, with options by the tensors' names.
            name: What the report calls the tensor, or the nest.
            allow_missing: Leaves out the tensors that only one side has, and notes them.
            include: Shell patterns for the names to compare.
            exclude: Patterns for those to leave out.
            rename: Regular expressions, with what replaces them in actual's names.
            name_map: Expected's name for each of actual's, or a file that lists them.
            by_position: Pairs the tensors in their order, whatever their names.
            permute: Transposes actual's tensors that have as many axes, as in "NHWC:NCHW".
            reshape: Accepts other shapes that have as many elements.
            shard: Takes one share of the tensors, such as (0, 8), for `merge` to join.
            labels: These are recorded in the report.
            **options: The command's flags in snake case, such as `rule="ulp"`, `ulps=2`,
                `explain=True`, `require=["cosine>=0.999"]` or `list_mismatches="all"`.

        Raises:
            TypeError: A tensor is of a kind that is not supported, or an option is unknown.
            Error: There is no report, as when the options are refused or the server is not there.
        """
        if options.get("accumulator") is not None:
            options["accumulator"] = tensorcmp_dtype(options["accumulator"])
        if options.get("precision") is not None:
            with contextlib.suppress(TypeError):  # tf32 is no type, and an unknown name is refused.
                options["precision"] = tensorcmp_dtype(options["precision"])
        others = {"bound": bound, "baseline": baseline, "mask": mask}
        operands = {"actual": actual, "expected": expected, **others}
        recording = make_recording(operands, policy, shard, labels)
        pairing = PairingOptions(include, exclude, rename, name_map, by_position, permute, reshape)
        native = self._native()
        if recording.files or any(pairing) or (policy and _native.policy_makes_tensors(recording)):
            sides = name_sides(operands, name, pairing, allow_missing)
            return with_gpu_memory(native.compare_named, sides, options, recording)
        has_more = any(recording) or not (bound is None and baseline is None and mask is None)
        if not has_more and (plain := read_plain(actual, expected)):
            names = [name_of((key,), name) for key in plain.keys]
            shapes = [tensor.shape for tensor in plain.expected]
            arguments = names, shapes, plain.columns, (plain.actual, plain.expected), options
            return with_gpu_memory(native.compare_plain, *arguments)
        pairs = make_pairs(actual, expected, others, name)
        recording.notes.extend(drop_unpartnered(pairs) if allow_missing else [])
        report = with_gpu_memory(native.compare, pairs, options, recording)
        for note in report.notes[len(recording.notes) :] if recording.policy else ():
            warnings.warn(note, stacklevel=2)
        return report

    def assert_matches(
        self,
        actual: Any,
        expected: Any,
        baseline: Any = None,
        precision: Any = None,
        *,
        msg: Message = None,
        **options: Any,
    ) -> None:
        """Raises AssertionError unless rounding explains the errors. It needs no tolerance.

        Args:
            actual: The output under test: a tensor, or a nest of them.
            expected: The reference, at best computed in a wider type from the same rounded inputs.
            baseline: A known-good run at actual's precision, which the limits then follow. A
                chain of several operations needs one.
            precision: The arithmetic's, such as "tf32" or torch.bfloat16, if not the stored type's.
            msg: As for `assert_close`.
            **options: As for `compare`, such as `mask` or `equal_nan`.
        """
        __tracebackhide__ = True
        options.update(baseline=baseline, precision=precision)
        raise_if_failed(self.compare(actual, expected, rule="auto", **options), [], msg)

    def check_layers(
        self,
        actual_model: Any,
        expected_model: Any,
        /,
        *inputs: Any,
        include: Patterns = "*",
        exclude: Patterns = (),
        options: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> LayerCheck:
        """Finds the modules of a PyTorch model whose own errors rounding does not explain.

        Each of actual's modules gets the input of the reference's module of that name, rounded to
        actual's type. The rule "auto" judges its output against that module's, with the same
        module in actual's type as the baseline. That takes a copy of the reference in memory.

        A failure raises nothing: assert the result, or read its `faulty`.

        Args:
            actual_model: The torch.nn.Module under test.
            expected_model: The reference, at best in f32 or f64. Neither model is changed.
            *inputs: The reference's arguments.
            include: Shell patterns for the modules to judge, with "output" for the model itself.
            exclude: Patterns for those to leave out.
            options: As for `compare`, such as {"precision": "tf32", "explain": True}.
            **keywords: The reference's keyword arguments.
        """
        compare = functools.partial(self.compare, rule="auto", **(options or {}))
        checker = LayerChecker(actual_model, expected_model, compare)
        return checker.run((inputs, keywords), include, exclude)

    def differential(
        self,
        actual: Callable[..., Any],
        expected: Callable[..., Any],
        inputs: Inputs,
        *,
        seeds: int = 10,
        seed: int = 0,
        framework: str = "numpy",
        keep: File = "tensorcmp-fuzz",
        keep_all: bool = False,
        **options: Any,
    ) -> Differential:
        """Calls two functions on the same random inputs, seed after seed, and compares the results.

        A failure raises nothing: assert the result, which is true only if every seed passed.

        Args:
            actual: The function under test. It gets the inputs as keyword arguments.
            expected: The reference. It gets a copy of its own.
            inputs: As for `generate`, and so is `framework`.
            seeds: How many seeds to try.
            seed: The first.
            keep: The folder for the inputs and outputs of the seeds that fail, or None.
            keep_all: Keeps those of every seed.
            **options: As for `compare`.

        Raises:
            Error: A function raised or returned no tensor, a pair could not be compared, or the
                reference was never anything but zero, NaN or infinite.
        """
        __tracebackhide__ = True
        compare = functools.partial(self.compare, **options)
        trial = DifferentialRun((actual, expected), compare, inputs, framework, keep, keep_all)
        return trial.run(range(seed, seed + seeds))

    @on_every_rank
    def assert_close(
        self,
        actual: Any,
        expected: Any,
        *,
        allow_subclasses: bool = True,
        rtol: float | None = None,
        atol: float | None = None,
        equal_nan: bool = False,
        check_device: bool = True,
        check_dtype: bool = True,
        check_layout: bool = True,
        check_stride: bool = False,
        msg: Message = None,
        atol_rms: float | None = None,
        explain: bool = False,
    ) -> None:
        """Stands in for torch.testing.assert_close, for the tensors of any framework.

        `atol_rms` and `explain` are as for `compare`.

        Raises:
            AssertionError: They differ. Its `report` is the Report, if values were compared.
            TypeError: The two sides are of unrelated kinds, or of one that is not supported.
            ValueError: Only one tolerance is given, or one is negative.
            Error: They could not be compared.
        """
        __tracebackhide__ = True
        # Each form of the tensors has its own verdict-only pass, and one of them is enough.
        is_tried = False
        if not check_stride and atol_rms is None and (single := read_single(actual, expected)):
            try:
                check = plain_check(
                    rtol, atol, equal_nan, check_dtype, actual.dtype, expected.dtype
                )
            except TypeError:  # The general path words the error.
                check = None
            if check and self._native().single_surely_passes(check, *single):
                return
            is_tried = check is not None
        rules = TorchRules(
            allow_subclasses,
            rtol,
            atol,
            equal_nan,
            check_device,
            check_dtype,
            check_stride,
            check_layout,
            atol_rms,
            explain,
        )
        if (plain := read_plain(actual, expected)) and rules.depends_only_on_values(plain):
            if self._native().plain_surely_passes(plain.columns, rules.options()):
                return
            is_tried = True
        rules.collect(actual, expected)
        report = None
        if rules.pairs:
            native, options = self._native(), rules.options()
            if not is_tried and not rules.failures and native.surely_passes(rules.pairs, options):
                return
            report = with_gpu_memory(native.compare, rules.pairs, options, None)
        raise_if_failed(report, rules.failures, msg)

    def keep_handles_open(self) -> contextlib.AbstractContextManager[object]:
        """Returns a context in which the server opens each GPU allocation only once.

        Its comparisons share one call, which takes up one of the server's slots, and may keep their
        tensors alive until the context ends. Without a server, it does nothing.
        """
        return contextlib.closing(self._native().keep_handles_open())

    def compare_dot_product(
        self,
        actual: Any,
        operation: Callable[..., Any],
        *operands: Any,
        ks: int | None = None,
        **options: Any,
    ) -> Report:
        """Judges the output of a sum of products by the error that its rounding may cause.

        Args:
            actual: The output under test.
            operation: A function such as torch.matmul, numpy.einsum or a convolution. It is run in
                f64 on the operands, on their absolute values and, to find `ks`, on ones.
            *operands: Its arguments. Those that are not tensors are passed on as they are.
            ks: How many products each sum has. Give it if the operation also scales them.
            **options: As for `compare`. An output narrower than f32 needs `accumulator`.
        """
        expected, bound, ks = make_reference(operation, operands, ks)
        return self.compare(actual, expected, bound=bound, rule="dot-product", ks=ks, **options)

    def assert_dot_product(
        self,
        actual: Any,
        operation: Callable[..., Any],
        *operands: Any,
        msg: Message = None,
        **options: Any,
    ) -> None:
        """Raises AssertionError unless `compare_dot_product` passes."""
        __tracebackhide__ = True
        raise_if_failed(self.compare_dot_product(actual, operation, *operands, **options), [], msg)


_local = functools.cache(_native.Client.local)
# Each of these holds a connection. A call that is under way keeps its own alive.
_remote = functools.lru_cache(maxsize=16)(_native.Client.remote)
_first_grpc_process = functools.cache(os.getpid)


def raise_if_failed(report: Report | None, failures: list[str], msg: Message) -> None:
    __tracebackhide__ = True
    # This is not an AssertionError, which a test that expects a mismatch would accept.
    if report is not None and report.verdict == "VERDICT_ERROR":
        raise Error(str(report))
    lines = failures if report is None or report.passed else [*failures, str(report)]
    if not lines:
        return
    text = "\n".join(lines)
    error = AssertionError(msg if isinstance(msg, str) else msg(text) if msg else text)
    error.report = report  # type: ignore[attr-defined]
    raise error
