// A .npy file (versions 1 to 3) has a signature, a Python dict literal, and then the elements.
// Several such arrays may follow one another. An .npz file is a zip archive of .npy files.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";

struct ParsedHeader {
  std::string descr;
  bool fortran_order = false;
  Dims shape;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<ParsedHeader> Parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Dims> shape;
    if (!Consume("{")) return Damaged();
    while (!Consume("}")) {
      const std::optional<std::string_view> key = Text();
      if (!key || !Consume(":")) return Damaged();
      if (*key == "descr" && !descr) {
        if (Consume("[")) return Invalid("it holds a structured array; save each field by itself");
        descr = Text();
      } else if (*key == "fortran_order" && !fortran_order) {
        fortran_order = Boolean();
      } else if (*key == "shape" && !shape) {
        shape = Tuple();
      } else {
        return Damaged();
      }
      Consume(",");
    }
    if (!descr || !fortran_order || !shape || !absl::StripAsciiWhitespace(rest_).empty())
      return Damaged();
    return ParsedHeader{std::string(*descr), *fortran_order, *shape};
  }

 private:
  static absl::Status Damaged() {
    return Invalid(
        "its .npy header is damaged: it must be a dict of descr, fortran_order and shape");
  }

  bool Consume(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  std::optional<std::string_view> Between(std::string_view open, char close) {
    const size_t end = Consume(open) ? rest_.find(close) : std::string_view::npos;
    if (end == std::string_view::npos) return std::nullopt;
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  std::optional<std::string_view> Text() {
    const std::optional<std::string_view> text = Between("'", '\'');
    return text ? text : Between("\"", '"');
  }

  std::optional<bool> Boolean() {
    if (Consume("True")) return true;
    return Consume("False") ? std::optional(false) : std::nullopt;
  }

  std::optional<Dims> Tuple() {
    const std::optional<std::string_view> inside = Between("(", ')');
    if (!inside) return std::nullopt;
    Dims dims;
    for (const std::string_view item : absl::StrSplit(*inside, ',', absl::SkipWhitespace())) {
      // Python 2 wrote long integers as 3L.
      const std::string_view digits = absl::StripSuffix(absl::StripAsciiWhitespace(item), "L");
      if (!absl::SimpleAtoi(digits, &dims.emplace_back())) return std::nullopt;
    }
    return dims;
  }

  std::string_view rest_;
};

// Returns NumPy's code, such as "f4", or "". Among ml_dtypes' types only f8e5m2 has one, "f1".
std::string NumpyCode(const TypeInfo& info) {
  if (info.type == DType::kBf16 || info.type == DType::kF8e4m3fn) return "";
  if (!IsPlain(info.type) && !IsComplex(info.type)) return "";
  constexpr std::array kLetters = {"f", "i", "u", "b", "c"};  // Kind indexes this.
  return absl::StrCat(kLetters[static_cast<size_t>(info.kind)], info.bits / 8);
}

absl::StatusOr<DType> TypeOf(const ParsedHeader& header, const FileHints& hints, TensorFile& out) {
  std::string_view code = header.descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code == "V1" || code == "V2") return OpaqueType(header.descr, code[1] - '0', hints, out);
  if (const std::optional<DType> type = NumpyType(code)) return *type;
  const char* what = code.starts_with('O')           ? " (Python objects)"
                     : code.find_first_of("SU") == 0 ? " (strings)"
                                                     : "";
  return Invalid("its type ", Quoted(header.descr), what, " is not supported; the types are ",
                 TypeNames());
}

// With `end`, another array may follow, and it is set to where this one ends.
absl::StatusOr<Tensor> ReadArray(const Content& content, const FileHints& hints, TensorFile& out,
                                 int64_t* end = nullptr) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::string start, content.ReadText(0, kSignature.size() + 2));
  if (!LooksLikeNpy(start)) return Invalid("it does not start as a .npy file does");
  const uint8_t major = start[kSignature.size()], minor = start[kSignature.size() + 1];
  if (major < 1 || major > 3 || minor != 0) {
    return Invalid(".npy version ", major, ".", minor,
                   " is not supported; versions 1.0, 2.0 and 3.0 are");
  }
  const int64_t length_at = std::ssize(start), length_bytes = major == 1 ? 2 : 4;
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes length_field, content.Read(length_at, length_bytes));
  int64_t length = 0;
  std::memcpy(&length, length_field.data, length_bytes);
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in its header", length, kMaxNpyHeaderBytes));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text,
                             content.ReadText(length_at + length_bytes, length));
  TENSORCMP_ASSIGN_OR_RETURN(const ParsedHeader header, HeaderParser(text).Parse());

  TENSORCMP_ASSIGN_OR_RETURN(const DType type, TypeOf(header, hints, out));
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(header.shape));
  const int64_t offset = length_at + length_bytes + length,
                own_end = offset + SizeBytes(type, count);
  const bool is_followed =
      end != nullptr && LooksLikeNpy(content.ReadText(own_end, kSignature.size()).value_or(""));
  if (end != nullptr) *end = own_end;
  // Other bytes may be an array that is damaged, which must not be ignored silently.
  const int64_t available = (is_followed ? own_end : content.size()) - offset;
  TENSORCMP_RETURN_IF_ERROR(Within(available < SizeBytes(type, count)
                                       ? "the file is truncated"
                                       : "the file goes on after its array",
                                   CheckSize(type, header.shape, available)));

  return NumpyArray(type, header.shape, content.Elements(type, offset), header.fortran_order,
                    header.descr.starts_with('>'));
}

}  // namespace

std::optional<DType> NumpyType(std::string_view code) {
  for (const TypeInfo& info : kTypes) {
    if (!code.empty() && code == NumpyCode(info)) return info.type;
  }
  return std::nullopt;
}

absl::StatusOr<DType> OpaqueType(std::string_view label, int size, const FileHints& hints,
                                 TensorFile& out) {
  if (hints.type && SizeBytes(*hints.type) == size) {
    out.used_type_hint = true;
    return Unpacked(*hints.type);
  }
  if (size == 1) {
    return Invalid("its type is ", Quoted(label),
                   ", which could be any 1-byte type; name it, as in --dtype f8e4m3fn");
  }
  out.notes.push_back(
      absl::StrCat("its type is ", Quoted(label), ", read as bf16; --dtype can name another"));
  return DType::kBf16;
}

Tensor NumpyArray(DType type, const Dims& shape, SharedSource stored, bool is_fortran,
                  bool is_big_endian) {
  if (is_fortran && CountOf(shape) > 0) {
    Dims strides;
    int64_t size = SizeBytes(type);
    for (const int64_t dim : shape) strides.push_back(std::exchange(size, size * dim));
    stored = MakeViewSource(stored, type, CountOf(shape),
                            Layout::Of(static_cast<int>(SizeBytes(type)), shape, strides));
  }
  return {"", type, shape, is_big_endian ? SwapBytes(stored, type) : stored};
}

std::string NpyHeader(DType type, const Dims& shape) {
  // NumPy cannot read the "f1" that ml_dtypes writes.
  const std::string code = NumpyCode(Info(type));
  std::string dict = absl::StrCat(
      "{'descr': '<", code.empty() || code == "f1" ? absl::StrCat("V", SizeBytes(type)) : code,
      "', 'fortran_order': False, 'shape': (", absl::StrJoin(shape, ", "),
      shape.size() == 1 ? "," : "", "), }");
  dict.append(-(kSignature.size() + 4 + dict.size() + 1) % 64, ' ').push_back('\n');
  const std::array<char, 4> fields = {1, 0, static_cast<char>(dict.size()),
                                      static_cast<char>(dict.size() >> 8)};
  return absl::StrCat(kSignature, std::string_view(fields.data(), fields.size()), dict);
}

bool LooksLikeNpy(std::string_view start) { return start.starts_with(kSignature); }

absl::StatusOr<TensorFile> ReadNpy(const Input& input) {
  TensorFile out{.format = "npy"};
  const int64_t size = input.content.size();
  for (int64_t at = 0, length = 0; at < size || at == 0; at += length) {
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", std::ssize(out.tensors) + 1, kMaxTensors));
    absl::StatusOr<Tensor> tensor =
        ReadArray(input.content.Part(at, size - at), input.hints, out, &length);
    if (!tensor.ok())
      return at == 0 ? tensor.status()
                     : Within(absl::StrCat("array ", out.tensors.size()), tensor.status());
    if (length < size) tensor->name = absl::StrCat(out.tensors.size()), out.format = "npy arrays";
    out.tensors.push_back(*std::move(tensor));
  }
  out.notes.erase(std::ranges::unique(out.notes).begin(), out.notes.end());
  return out;
}

absl::StatusOr<TensorFile> ReadNpz(const Input& input, Zip& zip) {
  TensorFile out{.format = "npz"};
  std::vector<std::string> others;
  for (size_t i = 0; i < zip.names().size(); ++i) {
    const std::string& name = zip.names()[i];
    if (!absl::EndsWithIgnoreCase(name, ".npy")) {
      if (name.ends_with('/')) continue;
      others.push_back(name);
      out.tensors.push_back(Opaque(name, zip.Member(i), Invalid("this member is no .npy array")));
      continue;
    }
    const absl::StatusOr<Content> member = zip.Member(i);
    const absl::StatusOr<Tensor> array =
        member.ok() ? ReadArray(*member, input.hints, out) : member.status();
    out.tensors.push_back(array.value_or(Unreadable("", array.status())));
    out.tensors.back().name = WithoutExtension(name);
  }
  if (!others.empty() && out.tensors.size() == others.size()) {
    return Invalid("it is a zip archive, but neither NumPy's nor PyTorch's: it holds ",
                   QuotedList(others));
  }
  out.notes.erase(std::ranges::unique(out.notes).begin(), out.notes.end());
  return out;
}

}  // namespace tensorcmp
