// An HDF5 file is a tree of groups, whose datasets and numeric attributes are read as tensors.
#include <algorithm>

#include "base/text.h"
#include "client/formats/hdf5_chunks.h"
#include "client/formats/hdf5_library.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace hdf5 {
namespace {

struct StoredType {
  DType type;
  bool is_big_endian = false;
};

bool HasMembers(hid_t type, const char* first, const char* second) {
  return H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, first) == 0 &&
         H5Tget_member_index(type, second) == 1;
}

// The library describes a float by its fields, which must be those of IEEE 754's layout.
bool IsLaidOutAs(hid_t type, const TypeInfo& info) {
  size_t sign = 0, exponent = 0, exponent_bits = 0, fraction = 0, fraction_bits = 0;
  H5Tget_fields(type, &sign, &exponent, &exponent_bits, &fraction, &fraction_bits);
  return info.has_infinity() && fraction == 0 && exponent == fraction_bits &&
         sign == exponent + exponent_bits && std::cmp_equal(sign + 1, info.bits) &&
         std::cmp_equal(fraction_bits, info.fraction_bits) &&
         std::cmp_equal(H5Tget_ebias(type), 1 - info.min_exponent);
}

absl::StatusOr<StoredType> NumberType(hid_t type) {
  const size_t bits = 8 * H5Tget_size(type);
  const H5T_class_t kind = H5Tget_class(type);
  const H5T_order_t order = H5Tget_order(type);
  const Kind wanted = kind == H5T_FLOAT                   ? Kind::kFloat
                      : H5Tget_sign(type) == H5T_SGN_NONE ? Kind::kUnsigned
                                                          : Kind::kSigned;
  const bool is_usual = (kind == H5T_FLOAT || kind == H5T_INTEGER) &&
                        H5Tget_precision(type) == bits && order != H5T_ORDER_VAX;
  for (const TypeInfo& info : kPlainTypes) {
    if (is_usual && info.kind == wanted && std::cmp_equal(info.bits, bits) &&
        (kind == H5T_INTEGER || IsLaidOutAs(type, info))) {
      return StoredType{info.type, order == H5T_ORDER_BE};
    }
  }
  return Invalid("its ", bits, "-bit type is not supported; the types are ", TypeNames());
}

absl::StatusOr<StoredType> ComplexType(hid_t type, hid_t part) {
  TENSORCMP_ASSIGN_OR_RETURN(StoredType stored, NumberType(part));
  if ((stored.type != DType::kF32 && stored.type != DType::kF64) ||
      H5Tget_size(type) != 2 * H5Tget_size(part)) {
    return Invalid("its complex type is neither c64 nor c128");
  }
  stored.type = stored.type == DType::kF32 ? DType::kC64 : DType::kC128;
  return stored;
}

// h5py saves a complex number as a record of r and i, and a bool as an enumeration.
absl::StatusOr<StoredType> ElementType(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_INTEGER || kind == H5T_FLOAT) return NumberType(type);
  if (kind == H5T_STRING) return Invalid("it holds strings, which are not compared");
  if (kind == H5T_COMPOUND) {
    if (!HasMembers(type, "r", "i")) return Invalid("it holds records; save each field by itself");
    TENSORCMP_ASSIGN_OR_RETURN(const Handle real, Handle::Of(H5Tget_member_type(type, 0)));
    TENSORCMP_ASSIGN_OR_RETURN(const Handle imaginary, Handle::Of(H5Tget_member_type(type, 1)));
    if (H5Tequal(*real, *imaginary) <= 0 || H5Tget_member_offset(type, 0) != 0) {
      return Invalid("its complex type is neither c64 nor c128");
    }
    return ComplexType(type, *real);
  }
  if (kind != H5T_ENUM && kind != H5T_COMPLEX) return Invalid("its elements are not numbers");
  TENSORCMP_ASSIGN_OR_RETURN(const Handle base, Handle::Of(H5Tget_super(type)));
  if (kind == H5T_COMPLEX) return ComplexType(type, *base);
  if (H5Tget_size(type) != H5Tget_size(*base)) return Invalid("its type is damaged");
  if (H5Tget_size(type) == 1 && HasMembers(type, "FALSE", "TRUE")) return StoredType{DType::kBool};
  return NumberType(*base);
}

absl::StatusOr<Dims> ShapeOf(hid_t space_id) {
  TENSORCMP_ASSIGN_OR_RETURN(const Handle space, Handle::Of(space_id));
  if (H5Sget_simple_extent_type(*space) == H5S_NULL) return Dims{0};
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Sget_simple_extent_dims(*space, sizes.data(), nullptr);
  TENSORCMP_RETURN_IF_ERROR(Checked(rank));
  Dims shape(sizes.begin(), sizes.begin() + rank);
  TENSORCMP_RETURN_IF_ERROR(ElementCount(shape).status());
  return shape;
}

// Any other filter would make the library search for a plugin, and load it.
absl::Status CheckFilters(hid_t creation) {
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, nullptr, nullptr,
                                               name.size() - 1, name.data(), nullptr);
    if (filter >= H5Z_FILTER_DEFLATE && filter <= H5Z_FILTER_SCALEOFFSET) continue;
    return Invalid("its filter ", filter, " (", Quoted(name.data()),
                   ") is not built into HDF5; save it with gzip, szip or no compression");
  }
  return absl::OkStatus();
}

// A dataset without chunks is read in pieces of a row.
absl::StatusOr<Dims> ChunkOf(hid_t creation, const Dims& shape) {
  if (H5Pget_layout(creation) != H5D_CHUNKED) {
    Dims chunk(shape.size(), 1);
    if (!chunk.empty()) chunk.back() = 1 << 20;
    return chunk;
  }
  std::array<hsize_t, H5S_MAX_RANK> sizes{};
  const int rank = H5Pget_chunk(creation, H5S_MAX_RANK, sizes.data());
  TENSORCMP_RETURN_IF_ERROR(Checked(rank));
  Dims chunk(sizes.begin(), sizes.begin() + std::min(rank, H5S_MAX_RANK));
  if (chunk.size() != shape.size() || CountOf(chunk) == 0) return Invalid("its chunks are damaged");
  return chunk;
}

herr_t CollectName(const char* name, void* list) {
  auto& names = *static_cast<std::vector<std::string>*>(list);
  names.emplace_back(name);
  return std::ssize(names) > kMaxTensors ? 1 : 0;
}

class TreeReader {
 public:
  TreeReader(const Input& input, int64_t modified_nanos)
      : input_(input), modified_nanos_(modified_nanos) {}

  absl::StatusOr<TensorFile> Read() && {
    TENSORCMP_ASSIGN_OR_RETURN(const Handle file, OpenFile(input_.path));
    TENSORCMP_RETURN_IF_ERROR(Visit(*file, "/", ""));
    if (out_.tensors.empty()) return Invalid("it holds no datasets");
    out_.notes.erase(std::ranges::unique(out_.notes).begin(), out_.notes.end());
    return std::move(out_);
  }

 private:
  // Only a limit or a damaged group ends the walk. Any other failure is one tensor's fault.
  absl::Status Visit(hid_t parent, const std::string& link, const std::string& name) {
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("links and attributes", ++visits_, kMaxTensors));
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in a name", std::ssize(name), kMaxNameBytes));
    const absl::StatusOr<Handle> object = OpenObject(parent, link);
    if (!object.ok()) return name.empty() ? object.status() : Add(name, object.status());
    const H5I_type_t kind = H5Iget_type(**object);
    if (kind == H5I_GROUP) return VisitGroup(**object, name);
    if (kind == H5I_DATASET) TENSORCMP_RETURN_IF_ERROR(Add(name, ReadDataset(**object, name)));
    return ReadAttributes(**object, name);
  }

  absl::Status VisitGroup(hid_t group, const std::string& name) {
    H5O_info2_t info{};
    TENSORCMP_RETURN_IF_ERROR(Checked(H5Oget_info3(group, &info, H5O_INFO_BASIC)));
    const auto token = std::to_array(info.token.__data);
    if (std::ranges::count(ancestors_, token) > 0) return absl::OkStatus();
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("levels of groups", std::ssize(ancestors_), kMaxNesting));
    TENSORCMP_RETURN_IF_ERROR(ReadAttributes(group, name));
    std::vector<std::string> links;
    const auto collect = [](hid_t, const char* link, const H5L_info2_t*, void* list) {
      return CollectName(link, list);
    };
    TENSORCMP_RETURN_IF_ERROR(
        Checked(H5Literate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &links)));
    std::ranges::sort(links, NaturalLess);
    ancestors_.push_back(token);
    for (const std::string& link : links) {
      TENSORCMP_RETURN_IF_ERROR(
          Visit(group, link, name.empty() ? link : absl::StrCat(name, "/", link)));
    }
    ancestors_.pop_back();
    return absl::OkStatus();
  }

  absl::Status Add(const std::string& name, const absl::StatusOr<Tensor>& tensor) {
    out_.tensors.push_back(tensor.value_or(Unreadable("", tensor.status())));
    out_.tensors.back().name = name;
    return absl::OkStatus();
  }

  // As in a .npy file, ml_dtypes' types are opaque bytes.
  absl::StatusOr<StoredType> TypeOf(hid_t type) {
    const size_t size = H5Tget_size(type);
    if (H5Tget_class(type) != H5T_OPAQUE || size < 1 || size > 2) return ElementType(type);
    TENSORCMP_ASSIGN_OR_RETURN(const DType named,
                               OpaqueType("opaque", static_cast<int>(size), input_.hints, out_));
    return StoredType{named};
  }

  absl::StatusOr<Tensor> ReadDataset(hid_t dataset, const std::string& name) {
    TENSORCMP_ASSIGN_OR_RETURN(const Handle creation, Handle::Of(H5Dget_create_plist(dataset)));
    const H5D_layout_t layout = H5Pget_layout(*creation);
    // The library would open those files as soon as it is asked for the shape.
    if (layout == H5D_VIRTUAL || H5Pget_external_count(*creation) != 0) {
      return Invalid("its elements are in other files or datasets; compare those themselves");
    }
    TENSORCMP_RETURN_IF_ERROR(CheckFilters(*creation));
    TENSORCMP_ASSIGN_OR_RETURN(const Handle type, Handle::Of(H5Dget_type(dataset)));
    TENSORCMP_ASSIGN_OR_RETURN(const StoredType stored, TypeOf(*type));
    TENSORCMP_ASSIGN_OR_RETURN(const Dims shape, ShapeOf(H5Dget_space(dataset)));
    const int64_t size = SizeBytes(stored.type, CountOf(shape)), file_size = input_.content.size();

    SharedSource source = input_.content.Elements(stored.type);
    const haddr_t offset = layout == H5D_CONTIGUOUS ? H5Dget_offset(dataset) : HADDR_UNDEF;
    if (size > 0 && offset != HADDR_UNDEF && H5Dget_storage_size(dataset) > 0) {
      if (size > file_size || std::cmp_greater(offset, file_size - size)) {
        return Invalid("its elements lie past the end of the file, which is truncated or damaged");
      }
      source = input_.content.Elements(stored.type, static_cast<int64_t>(offset));
    } else if (size > 0) {
      TENSORCMP_ASSIGN_OR_RETURN(const Dims chunk, ChunkOf(*creation, shape));
      TENSORCMP_RETURN_IF_ERROR(
          CheckLimit("bytes in a chunk", SizeBytes(stored.type, CountOf(chunk)), kMaxChunkBytes));
      if (size / kMaxInflation > file_size) {
        TENSORCMP_RETURN_IF_ERROR(
            CheckLimit("elements that are not stored", CountOf(shape), kMaxExpandedElements));
      }
      source = MakeSliceSource(MakeChunkedSource({input_.path, name, modified_nanos_,
                                                  SizeBytes(stored.type), shape, chunk}),
                               0, stored.type);
    }
    return NumpyArray(stored.type, shape, source, false, stored.is_big_endian);
  }

  absl::Status ReadAttributes(hid_t object, const std::string& owner) {
    std::vector<std::string> names;
    const auto collect = [](hid_t, const char* name, const H5A_info_t*, void* list) {
      return CollectName(name, list);
    };
    TENSORCMP_RETURN_IF_ERROR(
        Checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect, &names)));
    std::ranges::sort(names, NaturalLess);
    for (const std::string& name : names) {
      TENSORCMP_RETURN_IF_ERROR(CheckLimit("links and attributes", ++visits_, kMaxTensors));
      TENSORCMP_ASSIGN_OR_RETURN(const Handle attribute,
                                 Handle::Of(H5Aopen(object, name.c_str(), H5P_DEFAULT)));
      TENSORCMP_ASSIGN_OR_RETURN(const Handle type, Handle::Of(H5Aget_type(*attribute)));
      if (!HasNumbers(*type)) continue;
      TENSORCMP_RETURN_IF_ERROR(
          Add(absl::StrCat(owner, "@", name), ReadAttribute(*attribute, *type)));
      out_.tensors.back().extra = Extra::kSetting;
    }
    return absl::OkStatus();
  }

  // Dimension scales are tied together by references, with an axis number beside them.
  static bool HasNumbers(hid_t type) {
    const auto has = [&](H5T_class_t kind) { return H5Tdetect_class(type, kind) > 0; };
    return !has(H5T_REFERENCE) && H5Tget_class(type) != H5T_STRING;
  }

  absl::StatusOr<Tensor> ReadAttribute(hid_t attribute, hid_t type) {
    TENSORCMP_ASSIGN_OR_RETURN(const StoredType stored, TypeOf(type));
    TENSORCMP_ASSIGN_OR_RETURN(const Dims shape, ShapeOf(H5Aget_space(attribute)));
    const int64_t size = SizeBytes(stored.type, CountOf(shape));
    attribute_bytes_ += std::min(size, kMaxHeaderBytes + 1);
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes in attributes", attribute_bytes_, kMaxHeaderBytes));
    const auto bytes = MakeBuffer(size + 1);
    if (size > 0) TENSORCMP_RETURN_IF_ERROR(Checked(H5Aread(attribute, type, bytes.get())));
    return NumpyArray(stored.type, shape,
                      std::make_shared<MemorySource>(stored.type, Bytes{bytes.get(), bytes}), false,
                      stored.is_big_endian);
  }

  const Input& input_;
  int64_t modified_nanos_;
  TensorFile out_{.format = "HDF5"};
  std::vector<std::array<uint8_t, H5O_MAX_TOKEN_SIZE>> ancestors_;
  int64_t visits_ = 0, attribute_bytes_ = 0;
};

}  // namespace
}  // namespace hdf5

absl::StatusOr<TensorFile> ReadHdf5(const Input& input) {
  TENSORCMP_ASSIGN_OR_RETURN(const auto file, File::Open(input.path));
  const hdf5::Session session;
  return hdf5::TreeReader(input, file->modified_nanos()).Read();
}

}  // namespace tensorcmp
