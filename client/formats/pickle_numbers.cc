#include "client/formats/pickle_numbers.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "client/formats/readers.h"
#include "client/lib/rearrange.h"

namespace tensorcmp {
namespace {

using Form = PickleValue::Form;
using enum PickleValue::ObjectPart;

Content OwnedContent(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  const auto* data = reinterpret_cast<const std::byte*>(owner->data());
  const SharedSource source = std::make_shared<MemorySource>(DType::kU8, Bytes{data, owner});
  return {std::ssize(*owner), [source] { return SharedSource(source); }};
}

bool IsBuiltIn(const PickleValue& value, std::string_view name) {
  const PickleValue& callable = value[kCallable];
  return value.form == Form::kObject && callable[1].text == name &&
         (callable[0].text == "builtins" || callable[0].text == "__builtin__");
}

// Returns the narrowest of bool, i64, f64 and c128 that holds `value`, if it is a number.
std::optional<DType> PlainType(const PickleValue& value) {
  if (value.form == Form::kBool) return DType::kBool;
  if (value.form == Form::kInteger) return DType::kI64;
  if (value.form == Form::kFloat) return DType::kF64;
  const PickleValue& parts = value[kArguments];
  const bool is_complex =
      IsBuiltIn(value, "complex") && parts[0].form == Form::kFloat && parts[1].form == Form::kFloat;
  return is_complex ? std::optional(DType::kC128) : std::nullopt;
}

// Appends the numbers of nested sequences. Returns false for another shape or a non-number.
bool Flatten(const PickleValue& value, std::span<const int64_t> shape,
             std::vector<const PickleValue*>& numbers, int64_t& visits) {
  if (++visits > kMaxPickleSteps) return false;
  if (shape.empty()) return PlainType(*numbers.emplace_back(&value)).has_value();
  return value.form == Form::kSequence && std::ssize(value.items) == shape[0] &&
         std::ranges::all_of(value.items, [&](const PickleValue* item) {
           return Flatten(*item, shape.subspan(1), numbers, visits);
         });
}

// Returns false if `type` would round the number.
bool AppendAs(DType type, const PickleValue& number, std::string& bytes) {
  const auto append = [&](auto value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  if (type == DType::kBool) append(number.integer != 0);
  if (type == DType::kI64) append(number.integer);
  if (type == DType::kBool || type == DType::kI64) return true;
  const PickleValue& real = number.form == Form::kObject ? number[kArguments][0] : number;
  append(real.form == Form::kFloat ? real.number : static_cast<double>(real.integer));
  if (type == DType::kC128) append(number[kArguments][1].number);
  return std::abs(static_cast<double>(real.integer)) < 0x1p53;
}

// Locates the parts of an array or a scalar, in any of the forms that NumPy pickles them in.
struct NumpyParts {
  const PickleValue *dtype, *data, *shape = nullptr, *axes = nullptr;
  bool is_fortran = false;

  static std::optional<NumpyParts> Of(const PickleValue& value) {
    const PickleValue &callable = value[kCallable], &arguments = value[kArguments];
    if (value.form != Form::kObject || !callable[0].text.starts_with("numpy.")) return std::nullopt;
    if (callable[1].text == "scalar") return NumpyParts{arguments.At(0), arguments.At(1)};
    if (callable[1].text == "_frombuffer") {
      return NumpyParts{arguments.At(1), arguments.At(0), arguments.At(2), arguments.At(4),
                        arguments[3].text == "F"};
    }
    const PickleValue& state = value[kState];
    // A subclass may add to the state, and is then taken as any other object.
    if (callable[1].text != "_reconstruct" || state.items.size() != 5) return std::nullopt;
    return NumpyParts{state.At(2), state.At(4), state.At(1), nullptr, state[3].integer != 0};
  }

  std::string_view code() const { return (*dtype)[kArguments][0].text; }

  std::optional<DType> type() const {
    const PickleValue& name = (*dtype)[kArguments][0];
    if (name.form != Form::kName || name[0].text != "ml_dtypes") return NumpyType(code());
    const absl::StatusOr<DType> type = ParseType(absl::StrReplaceAll(
        name[1].text.substr(0, 32),
        {{"float", "f"}, {"uint", "u"}, {"int", "i"}, {"_", ""}, {"0fnu", "0"}, {"1fn", "1"}}));
    return type.ok() && !IsPacked(*type) ? std::optional(*type) : std::nullopt;
  }
};

absl::StatusOr<Dims> WholeNumbers(const PickleValue* list) {
  Dims dims;
  if (list == nullptr) return dims;
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("axes", std::ssize(list->items), kMaxRank));
  for (size_t i = 0; i < list->items.size(); ++i) {
    if ((*list)[i].form != Form::kInteger) return Invalid("its NumPy shape is damaged");
    dims.push_back((*list)[i].integer);
  }
  return dims;
}

absl::StatusOr<Tensor> MakeArray(const NumpyParts& parts, DType type, const Content& bytes) {
  TENSORCMP_ASSIGN_OR_RETURN(const Dims shape, WholeNumbers(parts.shape));
  TENSORCMP_ASSIGN_OR_RETURN(const Dims axes, WholeNumbers(parts.axes));
  TENSORCMP_RETURN_IF_ERROR(CheckSize(type, shape, bytes.size()));
  const Tensor array = NumpyArray(type, shape, bytes.Elements(type), parts.is_fortran,
                                  (*parts.dtype)[kState][1].text == ">");
  return axes.empty() ? array : Permute(array, axes);
}

// Protocol 2 has no bytes type, so it writes each byte as that code point in UTF-8.
std::string Utf8ToLatin1(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_pair = static_cast<uint8_t>(text[i]) >= 0x80 && i + 1 < text.size();
    bytes += is_pair ? static_cast<char>((text[i] & 3) << 6 | (text[i + 1] & 63)) : text[i];
    i += is_pair ? 1 : 0;
  }
  return bytes;
}

}  // namespace

std::optional<Tensor> PickleNumbers::ReadPlain(const PickleValue& value, int64_t& visits) {
  Dims shape;
  const PickleValue* first = &value;
  for (; first->form == Form::kSequence && std::ssize(shape) < kMaxRank; first = first->At(0)) {
    shape.push_back(std::ssize(first->items));
  }
  std::vector<const PickleValue*> numbers;
  if (!PlainType(*first) || !Flatten(value, shape, numbers, --visits)) return std::nullopt;
  DType type = DType::kBool;
  for (const DType wider : {DType::kI64, DType::kF64, DType::kC128}) {
    const auto needs_it = [&](const PickleValue* each) { return PlainType(*each) == wider; };
    if (std::ranges::any_of(numbers, needs_it)) type = wider;
  }
  std::string bytes;
  for (const PickleValue* number : numbers) {
    if (!AppendAs(type, *number, bytes)) return std::nullopt;
  }
  return Tensor{"", type, shape, OwnedContent(std::move(bytes)).Elements(type)};
}

std::optional<Tensor> PickleNumbers::ReadNumpy(const PickleValue& value) {
  const std::optional<NumpyParts> parts = NumpyParts::Of(value);
  const std::optional<Content> bytes = parts ? BytesOf(*parts->data) : std::nullopt;
  if (!parts || !bytes) return std::nullopt;
  const std::optional<DType> type = parts->type();
  if (!type) {
    return Opaque("", *bytes,
                  Invalid("its NumPy type ", Quoted(parts->code()), " is not supported"));
  }
  const absl::StatusOr<Tensor> array = MakeArray(*parts, *type, *bytes);
  return array.value_or(Unreadable("", array.status()));
}

std::optional<Tensor> PickleNumbers::ReadOpaque(const PickleValue& value) {
  const std::string name = value.FullName();
  const bool is_written_out = name == "decimal.Decimal" || name == "fractions.Fraction";
  const std::optional<Content> bytes = is_written_out              ? BytesOf(value[kArguments][0])
                                       : value.form != Form::kText ? BytesOf(value)
                                                                   : std::nullopt;
  if (!bytes) return std::nullopt;
  return Opaque("", *bytes, Invalid("it is bytes, or a number that fits no type"));
}

// Python 2 wrote bytes as text.
std::optional<Content> PickleNumbers::BytesOf(const PickleValue& value) {
  if (IsBuiltIn(value, "bytes") && value[kArguments].items.empty()) return OwnedContent("");
  const bool is_encoded = value.form == Form::kObject && value.FullName() == "_codecs.encode";
  const PickleValue& holder = is_encoded ? value[kArguments][0] : value;
  if (holder.form != Form::kOther && holder.form != Form::kText) return std::nullopt;
  const std::string_view text = holder.text;
  if (const auto known = copies_.find(text.data()); known != copies_.end()) return known->second;
  return copies_
      .emplace(text.data(), OwnedContent(is_encoded ? Utf8ToLatin1(text) : std::string(text)))
      .first->second;
}

const PickleValue* NumpyObjectItems(const PickleValue& value) {
  const std::optional<NumpyParts> parts = NumpyParts::Of(value);
  return parts && parts->code().starts_with('O') ? parts->data : nullptr;
}

bool IsMetadataObject(const PickleValue& value) {
  if (const std::optional<NumpyParts> parts = NumpyParts::Of(value)) {
    return parts->code().starts_with('U');
  }
  const std::string name = value.FullName();
  return name.starts_with("datetime.") || name == "torch.device" || name == "numpy.dtype";
}

}  // namespace tensorcmp
