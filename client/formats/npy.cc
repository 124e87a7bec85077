// NumPy's .npy format, versions 1 to 3: a signature, a Python dict literal, then the elements.
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "client/formats/byte_order.h"
#include "client/formats/readers.h"
#include "core/sources/strided.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kSignature = "\x93NUMPY";
constexpr int64_t kMaxHeaderBytes = 1 << 20;

struct Header {
  std::string descr;
  bool fortran_order = false;
  Dims shape;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  absl::StatusOr<Header> Parse() {
    std::optional<std::string_view> descr;
    std::optional<bool> fortran_order;
    std::optional<Dims> shape;
    if (!Skip("{")) return Damaged();
    while (!Skip("}")) {
      const std::optional<std::string_view> key = Text();
      if (!key || !Skip(":")) return Damaged();
      if (*key == "descr" && !descr) {
        if (Skip("[")) return Invalid("it holds a structured array; save each field by itself");
        descr = Text();
      } else if (*key == "fortran_order" && !fortran_order) {
        fortran_order = Boolean();
      } else if (*key == "shape" && !shape) {
        shape = Tuple();
      } else {
        return Damaged();
      }
      Skip(",");
    }
    if (!descr || !fortran_order || !shape || !absl::StripAsciiWhitespace(rest_).empty())
      return Damaged();
    return Header{std::string(*descr), *fortran_order, *shape};
  }

 private:
  static absl::Status Damaged() {
    return Invalid(
        "its .npy header is damaged: it must be a dict of descr, fortran_order and shape");
  }

  bool Skip(std::string_view token) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, token);
  }

  std::optional<std::string_view> Between(std::string_view open, char close) {
    const size_t end = Skip(open) ? rest_.find(close) : std::string_view::npos;
    if (end == std::string_view::npos) return std::nullopt;
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  std::optional<std::string_view> Text() {
    const std::optional<std::string_view> text = Between("'", '\'');
    return text ? text : Between("\"", '"');
  }

  std::optional<bool> Boolean() {
    if (Skip("True")) return true;
    return Skip("False") ? std::optional(false) : std::nullopt;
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

// NumPy's own name for a type, such as "f4". It has none for bf16 and f8e4m3fn, and ml_dtypes
// saves f8e5m2 as "f1".
std::string NumpyCode(const TypeInfo& info) {
  if (info.type == DType::kBf16 || info.type == DType::kF8e4m3fn) return "";
  constexpr std::array kLetters = {"f", "i", "u", "b"};  // By Kind.
  return absl::StrCat(kLetters[static_cast<size_t>(info.kind)], info.bits / 8);
}

// ml_dtypes saves its other types as opaque bytes, "V1" or "V2".
absl::StatusOr<DType> OpaqueType(const Header& header, int size, const FileHints& hints,
                                 TensorFile& out) {
  if (hints.type && SizeBytes(*hints.type) == size) {
    out.used_type_hint = true;
    return *hints.type;
  }
  if (size == 1) {
    return Invalid("its type is ", Quoted(header.descr),
                   ", which could be any 1-byte type; name it, as in --dtype f8e4m3fn");
  }
  out.notes.push_back(absl::StrCat("its type is ", Quoted(header.descr),
                                   ", read as bf16; --dtype can name another"));
  return DType::kBf16;
}

absl::StatusOr<DType> TypeOf(const Header& header, const FileHints& hints, TensorFile& out) {
  std::string_view code = header.descr;
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code == "V1" || code == "V2") return OpaqueType(header, code[1] - '0', hints, out);
  for (const TypeInfo& info : kTypes) {
    if (!code.empty() && code == NumpyCode(info)) return info.type;
  }
  const char* what = code.starts_with('c')   ? " (complex)"
                     : code.starts_with('O') ? " (Python objects)"
                                             : "";
  return Invalid("its type ", Quoted(header.descr), what, " is not supported; the types are ",
                 TypeNames());
}

// Every range touches pages all over the file, so the file stays mapped. Those pages are the
// kernel's cache, which it takes back when memory is short.
absl::StatusOr<std::shared_ptr<const Source>> ReadFortranOrder(const SharedFile& file,
                                                               int64_t offset, DType type,
                                                               const Dims& shape) {
  Dims strides;
  int64_t size = SizeBytes(type);
  for (const int64_t dim : shape) strides.push_back(std::exchange(size, size * dim));
  const Layout layout = Layout::Of(static_cast<int>(SizeBytes(type)), shape, strides);
  if (layout.is_dense()) return MakeFileSource(file, offset, type);
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes whole, file->Map(offset, size));
  return MakeStridedSource(type, layout, whole);
}

}  // namespace

bool LooksLikeNpy(std::string_view start) { return start.starts_with(kSignature); }

absl::StatusOr<TensorFile> ReadNpy(const SharedFile& file, const FileHints& hints) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::string version, file->Read(kSignature.size(), 2));
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    return Invalid(".npy version ", static_cast<uint8_t>(version[0]), ".",
                   static_cast<uint8_t>(version[1]),
                   " is not supported; versions 1.0, 2.0 and 3.0 are");
  }
  const int64_t length_at = kSignature.size() + 2, length_bytes = version[0] == 1 ? 2 : 4;
  TENSORCMP_ASSIGN_OR_RETURN(const std::string length_field, file->Read(length_at, length_bytes));
  int64_t length = 0;
  std::memcpy(&length, length_field.data(), length_bytes);
  if (length > kMaxHeaderBytes)
    return Invalid("its header has ", length, " bytes; the limit is ", kMaxHeaderBytes);
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, file->Read(length_at + length_bytes, length));
  TENSORCMP_ASSIGN_OR_RETURN(const Header header, HeaderParser(text).Parse());

  TensorFile out;
  TENSORCMP_ASSIGN_OR_RETURN(const DType type, TypeOf(header, hints, out));
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(header.shape));
  const int64_t offset = length_at + length_bytes + length, available = file->size() - offset;
  // Bytes left over may be a second array, which must not be passed over in silence.
  TENSORCMP_RETURN_IF_ERROR(Within(available < SizeBytes(type, count)
                                       ? "the file is truncated"
                                       : "the file goes on after its array",
                                   CheckSize(type, header.shape, available)));

  std::shared_ptr<const Source> source = MakeFileSource(file, offset, type);
  if (header.fortran_order && count > 0) {
    TENSORCMP_ASSIGN_OR_RETURN(source, ReadFortranOrder(file, offset, type, header.shape));
  }
  if (header.descr.starts_with('>')) source = SwapBytes(source, type);
  out.tensors.push_back({file->stem(), type, header.shape, source});
  return out;
}

}  // namespace tensorcmp
