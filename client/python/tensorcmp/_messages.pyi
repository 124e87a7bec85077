# The parts of a report, for type checkers. proto/tensorcmp/v1 explains each field, and a test holds
# this file to it.

class Element:
    value: float
    flat_index: int
    index: tuple[int, ...]
    actual: float
    expected: float
    actual_text: str
    expected_text: str
    bound: float | None
    error_units: float | None
    actual_imag: float | None
    expected_imag: float | None
    step: float | None
    actual_holder: str
    expected_holder: str

class Metrics:
    mae: float | None
    mean_error: float | None
    rms: float | None
    normalized_rms: float | None
    relative_l2: float | None
    snr_db: float | None
    cosine: float | None
    pearson: float | None
    mean_mismatch_error: float | None
    expected_rms: float | None

class DotProductFigures:
    bias_ratio: float | None
    variance_ratio: float | None
    unchecked_count: int

class BaselineFigures:
    actual_error: float | None
    baseline_error: float | None
    error_limit: float | None
    baseline_relative_l2: float | None
    metric: str | None
    fill_count: int | None

class AutoCheck:
    figure: str
    value: float
    limit: float
    baseline: float | None
    index: tuple[int, ...]

class AutoFigures:
    checks: list[AutoCheck]
    share_of_limit: float
    explained_by: str
    fills: int | None

class Swallowed:
    step: float
    index: tuple[int, ...]

class LogitsFigures:
    row_count: int
    top1_agreement: float | None
    top_k_overlap: float | None
    mean_kl: float | None
    max_kl: float | None
    worst_row: int | None
    worst_row_index: tuple[int, ...]

class Finding:
    cause: str
    text: str
    value: float | None
    axes: tuple[int, ...]

class AxisCounts:
    bin_size: int
    counts: tuple[int, ...]

class HeatMap:
    cell_rows: int
    cell_columns: int
    width: int
    counts: tuple[int, ...]

class UlpBin:
    up_to: float
    count: int

class Outliers:
    count: int
    first_index: tuple[int, ...]
    last_index: tuple[int, ...]
    heat_map: HeatMap | None

class Diagnosis:
    first_index: tuple[int, ...]
    last_index: tuple[int, ...]
    findings: list[Finding]
    axes: list[AxisCounts]
    heat_map: HeatMap | None
    ulp_histogram: list[UlpBin]
    passing_atol: float | None
    passing_rtol: float | None
    passing_steps: float | None
    outliers: Outliers | None
    omitted: str
    passes_auto: bool
    actual_holder: str
    expected_holder: str

class GateResult:
    gate: str
    value: float | None
    passed: bool

class Error:
    code: int
    reason: str
    message: str
    field: str

class TosaUlp:
    ulp: float
    ulp_lower: float | None

class TosaDotProduct:
    s: int
    ksb: int
    abs_bound: int
    variance_error_bound: float

class TosaAbsError:
    lower_bound: float
    normal_divisor: float | None
    bound_as_magnitude: bool
    max_compare: float
    base_bound: float

class TosaReduceProduct:
    n: int

class TosaRelative:
    max: float
    scale: float
    ulp_bound: float

class TosaRescaleInexact:
    unsigned_data: bool

class TosaCheck:
    mode: str
    data_type: str
    ulp_info: TosaUlp | None
    dot_product_info: TosaDotProduct | None
    abs_error_info: TosaAbsError | None
    reduce_product_info: TosaReduceProduct | None
    max_relative_info: TosaRelative | None
    rescale_inexact_info: TosaRescaleInexact | None
    relative_info: TosaRelative | None

class Options:
    rule: str
    atol: float | None
    rtol: float | None
    ulps: float | None
    equal_nan: bool
    max_mismatch_fraction: float | None
    check_dtype: bool
    require: list[str]
    list_mismatches: int | None
    list_all_mismatches: bool | None
    nnfw_tolerance: int | None
    mindspore_threshold: float | None
    ks: int | None
    accumulator: str | None
    data_set: int | None
    edition: str | None
    steps: float | None
    explain: bool
    factor: float | None
    baseline_metric: str | None
    ignore_below: float | None
    atol_rms: float | None
    logits: bool
    top_k: int | None
    precision: str | None
    tosa: TosaCheck | None

class Summary:
    pair_id: int
    name: str
    verdict: str
    reasons: list[str]
    warnings: list[str]
    gates: list[GateResult]
    error: Error | None
    shape: tuple[int, ...] | None
    actual_shape: tuple[int, ...] | None
    actual_dtype: str | None
    expected_dtype: str | None
    options: Options | None
    backend: str
    element_count: int | None
    finite_count: int | None
    mismatch_count: int | None
    actual_nan_count: int | None
    actual_inf_count: int | None
    expected_nan_count: int | None
    expected_inf_count: int | None
    metrics: Metrics | None
    max_abs: Element | None
    max_rel: Element | None
    max_sym_rel: Element | None
    max_ulp: Element | None
    worst: Element | None
    mismatches: list[Element]
    mismatches_shortened: bool
    dot_product: DotProductFigures | None
    actual_route: str | None
    expected_route: str | None
    bound_route: str | None
    fallbacks: list[str]
    max_steps: Element | None
    actual_quantized: bool
    expected_quantized: bool
    actual_name: str
    nearest_name: str
    baseline: BaselineFigures | None
    baseline_route: str | None
    diagnosis: Diagnosis | None
    masked_count: int | None
    mask_route: str | None
    logits: LogitsFigures | None
    swallowed: Swallowed | None
    auto: AutoFigures | None
    partial: None

class Layer:
    pair_id: int
    name: str

class Jump:
    layer: Layer
    before: float
    after: float
    over_baseline: bool

class Total:
    mae: float | None
    mean_cosine: float | None
    mean_mismatch_error: float | None
    gates: list[GateResult]
    first_failure: Layer | None
    largest_jump: Jump | None
    in_name_order: bool

class Run:
    start_time: str
    seconds: float
    version: str
    backend: str
    devices: list[str]
    server: str
    policy: str
    policy_sha256: str
    labels: dict[str, str]
    shard: str
    job: str
    directory: str
    arguments: list[str]

class InputFile:
    role: str
    path: str
    size_bytes: int
    modified_nanos: int

class Shard:
    index: int
    count: int
    pair_count: int
    plan_sha256: str
    files_sha256: str
    gates: list[str]

class Change:
    kind: str
    name: str
    old_verdict: str | None
    new_verdict: str | None
    limit: str
    old_share: float | None
    new_share: float | None
    remarks: str
