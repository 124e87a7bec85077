// An ONNX TensorProto is read field by field, so that its elements can stay in the file.
#include "client/formats/onnx.h"

#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "base/text.h"
#include "core/wire/wire_format.h"

namespace tensorcmp {
namespace {

using google::protobuf::io::CodedInputStream;

enum Field : uint8_t {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

struct OnnxType {
  std::string_view name;
  std::optional<DType> type;
  Field field = kInt32Data;  // This field holds the elements, unless raw_data does.
};

// TensorProto.DataType indexes this table.
constexpr auto kOnnxTypes = std::to_array<OnnxType>({
    {"UNDEFINED"},
    {"FLOAT", DType::kF32, kFloatData},
    {"UINT8", DType::kU8},
    {"INT8", DType::kI8},
    {"UINT16", DType::kU16},
    {"INT16", DType::kI16},
    {"INT32", DType::kI32},
    {"INT64", DType::kI64, kInt64Data},
    {"STRING"},
    {"BOOL", DType::kBool},
    {"FLOAT16", DType::kF16},
    {"DOUBLE", DType::kF64, kDoubleData},
    {"UINT32", DType::kU32, kUint64Data},
    {"UINT64", DType::kU64, kUint64Data},
    {"COMPLEX64", DType::kC64, kFloatData},
    {"COMPLEX128", DType::kC128, kDoubleData},
    {"BFLOAT16", DType::kBf16},
    {"FLOAT8E4M3FN", DType::kF8e4m3fn},
    {"FLOAT8E4M3FNUZ", DType::kF8e4m3fnuz},
    {"FLOAT8E5M2", DType::kF8e5m2},
    {"FLOAT8E5M2FNUZ", DType::kF8e5m2fnuz},
    {"UINT4", DType::kU4x2},
    {"INT4", DType::kI4x2},
    {"FLOAT4E2M1", DType::kF4e2m1x2},
    {"FLOAT8E8M0", DType::kF8e8m0},
    {"UINT2"},
    {"INT2"},
});

WireType NumberWireType(int field) {
  if (field == kFloatData) return WireType::kFixed32;
  return field == kDoubleData ? WireType::kFixed64 : WireType::kVarint;
}

// Reads a message's fields in order. Each number of a packed list comes as a field of its own.
class FieldReader {
 public:
  explicit FieldReader(const Content& content) : stream_(content), size_(content.size()) {}

  // Returns false at the end, and after an error.
  bool Next() {
    while (input_.CurrentPosition() >= list_end_) {
      if (input_.CurrentPosition() == size_) return false;
      const uint32_t tag = input_.ReadTag();
      field = FieldNumberOf(tag);
      const WireType form = WireTypeOf(tag);
      const bool has_length = form == WireType::kLength;
      const bool has_numbers = field <= kDataLocation && (kNumberFields >> field & 1) != 0;
      if (field == 0 || (has_length && field == kDataType)) return Fail();
      if (!has_length && has_numbers) return form == NumberWireType(field) ? ReadNumber() : Fail();
      if (!has_length) {
        if (field <= kUint64Data || !SkipValue(input_, form)) return Fail();
        continue;
      }
      if (!input_.ReadVarintSizeAsInt(&size) || size > size_ - input_.CurrentPosition()) {
        return Fail();
      }
      offset = input_.CurrentPosition();
      if (!has_numbers) return input_.Skip(size) || Fail();
      list_end_ = offset + size;
    }
    return ReadNumber() && (input_.CurrentPosition() <= list_end_ || Fail());
  }

  bool is_in_list() const { return input_.CurrentPosition() <= list_end_; }
  absl::Status status() const {
    TENSORCMP_RETURN_IF_ERROR(stream_.status());
    if (!has_failed_) return absl::OkStatus();
    return Invalid("it is no ONNX TensorProto, or is truncated or damaged near byte ",
                   input_.CurrentPosition());
  }

  int field = 0;
  uint64_t number = 0;       // This is the value of a numeric field.
  int offset = 0, size = 0;  // These locate the bytes of any other field.

 private:
  static constexpr unsigned kNumberFields = 1 << kDims | 1 << kDataType | 1 << kFloatData |
                                            1 << kInt32Data | 1 << kInt64Data | 1 << kDoubleData |
                                            1 << kUint64Data | 1 << kDataLocation;

  bool Fail() {
    has_failed_ = true;
    return false;
  }

  bool ReadNumber() {
    if (field == kDoubleData) return input_.ReadLittleEndian64(&number) || Fail();
    if (field != kFloatData) return input_.ReadVarint64(&number) || Fail();
    uint32_t word = 0;
    if (!input_.ReadLittleEndian32(&word)) return Fail();
    number = word;
    return true;
  }

  ContentStream stream_;
  CodedInputStream input_{&stream_};
  int64_t size_;
  int list_end_ = 0;
  bool has_failed_ = false;
};

// Each number is an element, a part of a complex one, or a byte of packed ones.
int64_t NumberBytes(DType type) { return SizeBytes(type) / (IsComplex(type) ? 2 : 1); }

class NumberDecoder final : public Decoder {
 public:
  NumberDecoder(const Content& content, const OnnxType& type) : fields_(content), type_(type) {}

  absl::Status Next(std::span<std::byte> out) override {
    const int64_t size = NumberBytes(*type_.type);
    for (int64_t at = 0; at < std::ssize(out);) {
      if (!fields_.Next())
        return fields_.status().ok() ? Invalid("it has changed") : fields_.status();
      if (fields_.field != type_.field) continue;
      // Writers differ in whether they extend a sign.
      const auto number = static_cast<int64_t>(fields_.number);
      if (size < 8 && number >> 8 * size != 0 && number >> (8 * size - 1) != -1) {
        return Invalid("it has the value ", number, ", which ", type_.name, " cannot hold");
      }
      std::memcpy(&out[at], &number, size);
      at += size;
    }
    return absl::OkStatus();
  }

 private:
  FieldReader fields_;
  const OnnxType& type_;
};

struct OnnxHeader {
  std::string name;
  Dims shape;
  uint64_t type_number = 0;
  std::optional<Content> raw;
  std::vector<std::pair<int, int>> external;      // These locate the entries that say where it is.
  std::array<int64_t, kUint64Data + 1> counts{};  // The field number indexes this.
  bool is_external = false;
  // A sequence, map or optional has its name where a tensor has its dims.
  bool starts_with_text = false;
};

absl::Status ReadHeader(const Content& content, OnnxHeader& header) {
  FieldReader fields(content);
  while (fields.Next()) {
    if (fields.field < std::ssize(header.counts)) ++header.counts[fields.field];
    // Protobuf would let the last of several messages in one file win.
    if (header.counts[kDataType] > 1 || header.counts[kRawData] > 1) {
      return Invalid("it holds several tensors, one after another; save each to a file of its own");
    }
    if (fields.field == kDims) {
      header.starts_with_text = (header.shape.empty() || header.starts_with_text) &&
                                fields.is_in_list() && fields.number - ' ' < 95;
      header.shape.push_back(static_cast<int64_t>(fields.number));
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("axes", std::ssize(header.shape), kMaxRank));
    } else if (fields.field == kDataType) {
      header.type_number = fields.number;
    } else if (fields.field == kName) {
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a name", fields.size, kMaxNameBytes));
      TENSORCMP_ASSIGN_OR_RETURN(header.name, content.ReadText(fields.offset, fields.size));
    } else if (fields.field == kRawData) {
      header.raw = content.Part(fields.offset, fields.size);
    } else if (fields.field == kExternalData) {
      header.external.emplace_back(fields.offset, fields.size);
      TENSORCMP_RETURN_IF_ERROR(
          CheckLimit("entries for external data", std::ssize(header.external), kMaxNesting));
    } else if (fields.field == kDataLocation) {
      header.is_external = fields.number != 0;
    }
  }
  return fields.status();
}

absl::StatusOr<Tensor> ReadTensor(const Input& input, const OnnxHeader& header) {
  if (header.type_number >= kOnnxTypes.size()) {
    return Invalid("its type, number ", header.type_number, ", is not supported");
  }
  const OnnxType& onnx = kOnnxTypes[header.type_number];
  if (!onnx.type) return Invalid("its type ", onnx.name, " is not supported");
  if (header.is_external && !header.raw) {
    return Invalid("its elements are external data; compare its model, or that file as raw bytes");
  }
  const DType type = *onnx.type;
  const int64_t size =
      header.raw ? header.raw->size() : header.counts[onnx.field] * NumberBytes(type);
  TENSORCMP_RETURN_IF_ERROR(CheckSize(type, header.shape, size));
  if (header.raw) return Tensor{header.name, type, header.shape, header.raw->Elements(type)};
  const SharedSource bytes = MakeDecodedSource(input.path, size, [content = input.content, &onnx] {
    return std::make_unique<NumberDecoder>(content, onnx);
  });
  return Tensor{header.name, type, header.shape, MakeSliceSource(bytes, 0, type)};
}

}  // namespace

Tensor ReadOnnxTensor(const Input& input, const OpenExternalData& open) {
  OnnxHeader header;
  const auto read = [&]() -> absl::StatusOr<Tensor> {
    TENSORCMP_RETURN_IF_ERROR(ReadHeader(input.content, header));
    if (header.counts[kSegment] > 0) return Invalid("it is a segment, which is not supported");
    if (header.is_external) {
      TENSORCMP_ASSIGN_OR_RETURN(header.raw, open(header.external));
    }
    return ReadTensor(input, header);
  };
  absl::StatusOr<Tensor> tensor = read();
  return tensor.ok() ? *std::move(tensor) : Unreadable(header.name, tensor.status());
}

absl::StatusOr<TensorFile> ReadOnnx(const Input& input) {
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a protobuf", input.content.size(), INT_MAX - 1));
  OnnxHeader header;
  const absl::Status status = ReadHeader(input.content, header);
  const absl::StatusOr<Tensor> tensor = status.ok() ? ReadTensor(input, header) : status;
  if ((!tensor.ok() && header.starts_with_text) || header.counts[kSegment] > 0) {
    return Invalid("it is an ONNX sequence, map, optional or segment; only a tensor is supported");
  }
  if (tensor.ok()) return TensorFile{.tensors = {*tensor}, .format = "ONNX tensor"};
  return header.name.empty() ? tensor.status()
                             : Within("tensor " + Quoted(header.name), tensor.status());
}

}  // namespace tensorcmp
