#include "client/formats/tosa_test.h"

#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "client/formats/readers.h"
#include "client/lib/rearrange.h"
#include "core/options/tosa.h"
#include "kernels/element/code.h"

namespace tensorcmp {
namespace {

using nlohmann::json;

struct TosaOutput {
  std::string name;
  v1::TosaCheck check;
  TosaType type;
  Dims shape;
  int64_t block_size = 0;
  std::string scale_name;
};

// These throw a json::exception for a missing key or a value of another kind.
absl::StatusOr<TosaOutput> ReadOutput(const json& tensors, const std::string& name) {
  if (!tensors.contains(name)) return Invalid("it says nothing of the output ", Quoted(name));
  json entry = tensors.at(name);
  TosaOutput out{.name = name,
                 .shape = entry.at("shape").get<Dims>(),
                 .block_size = entry.value("block_size", int64_t{0}),
                 .scale_name = entry.value("scale_tensor_name", "")};
  for (const char* key : {"shape", "block_size", "scale_tensor_name"}) entry.erase(key);
  TENSORCMP_RETURN_IF_ERROR(
      Within(Quoted(name), google::protobuf::util::JsonStringToMessage(entry.dump(), &out.check)));
  TENSORCMP_ASSIGN_OR_RETURN(out.type, TosaTypeOf(out.check));
  return out;
}

absl::StatusOr<std::vector<TosaOutput>> ReadOutputs(const json& description,
                                                    const std::optional<std::string>& chosen) {
  const auto names =
      chosen ? std::vector{*chosen} : description.at("ofm_name").get<std::vector<std::string>>();
  if (names.size() != 1) {
    return Invalid("it has ", names.size(), " outputs; choose one of ", QuotedList(names),
                   " with --ofm_name");
  }
  const json& tensors = description.at("meta").at("compliance").at("tensors");
  std::vector<TosaOutput> outputs;
  TENSORCMP_ASSIGN_OR_RETURN(outputs.emplace_back(), ReadOutput(tensors, names[0]));
  if (const std::string name = outputs[0].scale_name; !name.empty()) {
    TENSORCMP_ASSIGN_OR_RETURN(outputs.emplace_back(), ReadOutput(tensors, name));
  }
  return outputs;
}

absl::StatusOr<std::vector<TosaOutput>> ReadDescription(const TosaFiles& files) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(files.description));
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes", content.size(), kMaxHeaderBytes));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, content.ReadText(0, content.size()));
  int deepest = 0;
  const auto keep = [&](int depth, json::parse_event_t /*event*/, const json& /*value*/) {
    deepest = std::max(deepest, depth);
    return depth <= kMaxNesting;
  };
  try {
    const json description = json::parse(text, keep);
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("levels of nesting", deepest, kMaxNesting));
    return ReadOutputs(description, files.output_name);
  } catch (const json::exception& error) {
    const std::string_view what = error.what();
    return Invalid("it is no TOSA test's description: ", what.substr(what.find(' ') + 1));
  }
}

// Four codes take up three bytes, from the lowest bit on.
class SixBitSource final : public Source {
 public:
  explicit SixBitSource(SharedSource bytes) : bytes_(std::move(bytes)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const int64_t groups = (first % 4 + count + 3) / 4;
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes in, bytes_->Read(first / 4 * 3, groups * 3));
    const auto out = MakeBuffer(groups * 4);
    for (int64_t group = 0; group < groups; ++group) {
      uint32_t bits = 0;
      std::memcpy(&bits, in.data + group * 3, 3);
      for (int i = 0; i < 4; ++i) out[group * 4 + i] = static_cast<std::byte>(bits >> 6 * i & 63);
    }
    return Bytes{&out[first % 4], out};
  }

 private:
  SharedSource bytes_;
};

// Returns whether TOSA's tools save the one type as the other, which NumPy has.
bool IsSavedAs(DType type, DType stored) {
  const TypeInfo &own = Info(type), &other = Info(stored);
  if (own.bits != other.bits || own.bits > 16 || type == DType::kF16 || type == DType::kBool) {
    return false;
  }
  return other.kind == Kind::kUnsigned || (other.kind == Kind::kSigned && !IsFloat(type));
}

absl::StatusOr<Tensor> AsType(Tensor tensor, DType type) {
  if (tensor.type == type) return tensor;
  if (!IsSavedAs(type, tensor.type)) {
    return Invalid("it holds ", Info(tensor.type).name, ", where the test has ", Info(type).name);
  }
  if (type == DType::kF4e2m1) return Reinterpret(tensor, DType::kF4e2m1x2);
  tensor.type = type;
  if (Info(type).code_bits != 6) return tensor;
  if (tensor.shape.empty() || tensor.shape.back() % 3 != 0) {
    return Invalid("its shape ", DimsText(tensor.shape), " cannot hold packed 6-bit codes");
  }
  tensor.shape.back() = tensor.shape.back() / 3 * 4;
  tensor.source = std::make_shared<SixBitSource>(tensor.source);
  return tensor;
}

absl::StatusOr<Tensor> FitToTest(const TensorFile& file, DType type, const Dims& shape) {
  if (file.tensors.size() != 1) return Invalid("it has ", file.tensors.size(), " tensors, not one");
  TENSORCMP_RETURN_IF_ERROR(file.tensors[0].fault);
  TENSORCMP_ASSIGN_OR_RETURN(Tensor tensor, AsType(file.tensors[0], type));
  if (tensor.shape == shape) return tensor;
  return Invalid("it has the shape ", DimsText(tensor.shape), ", where the test has ",
                 DimsText(shape));
}

absl::StatusOr<Tensor> OpenResult(const std::string& path, DType type, const Dims& shape) {
  const absl::StatusOr<TensorFile> file = OpenTensorFile(path, {type, shape});
  if (!file.ok()) return absl::DataLossError(file.status().message());
  const absl::StatusOr<Tensor> tensor = FitToTest(*file, type, shape);
  return tensor.ok() ? tensor : Within(path, tensor.status());
}

absl::StatusOr<TensorPair> OpenOutput(const TosaOutput& output, const TosaFiles& files,
                                      size_t place) {
  TENSORCMP_RETURN_IF_ERROR(CheckTosa(output.check));
  if (CountOf(output.shape) == 0) {
    return Invalid("the test's shape ", DimsText(output.shape), " has no elements");
  }
  TensorPair pair{output.name};
  for (int role = 0; role < kLoopRoles; ++role) {
    if (place >= files.results[role].size()) continue;
    const DType type = role != kActual && output.type.is_real() ? DType::kF64 : output.type.type;
    TENSORCMP_ASSIGN_OR_RETURN(Tensor tensor,
                               OpenResult(files.results[role][place], type, output.shape));
    if (role != kBound || TosaTakesBound(output.check)) pair.tensor(role) = std::move(tensor);
  }
  if (output.type.is_fixed_point) {
    pair.actual->quantization = std::make_shared<Quantization>(ScalarTensor(kMxint8Unit));
  }
  v1::Options& options = pair.options.emplace();
  options.set_rule(v1::RULE_TOSA);
  *options.mutable_tosa() = output.check;
  return pair;
}

// A result may choose other scales than the reference did, so the reference is put into its units.
absl::Status Rescale(const TensorPair& scales, int64_t block_size, Tensor& reference) {
  TENSORCMP_ASSIGN_OR_RETURN(const Tensor own, CopyToHost(*scales.actual));
  TENSORCMP_ASSIGN_OR_RETURN(const Tensor wanted, CopyToHost(*scales.expected));
  const auto ratios = std::make_shared<std::vector<double>>(CountOf(own.shape));
  for (int64_t i = 0; i < std::ssize(*ratios); ++i) {
    (*ratios)[i] = LoadValue(CodeOf(wanted.type), wanted.source->address(), i) /
                   LoadValue(CodeOf(own.type), own.source->address(), i);
  }
  TENSORCMP_ASSIGN_OR_RETURN(Tensor scale,
                             ViewHostTensor({DType::kF64, own.shape, ratios->data(), {}, ratios}));
  reference.quantization = std::make_shared<Quantization>(
      Quantization{.scale = std::move(scale), .blocks = {-1, {block_size}}});
  return absl::OkStatus();
}

absl::Status CheckBlocks(std::span<const TosaOutput> outputs) {
  const TosaOutput &data = outputs.front(), &scales = outputs.back();
  const bool is_ulp = data.check.mode() == "ULP";
  if (outputs.size() == 1) {
    const bool is_block_type = data.type.is_fixed_point || data.type.type == DType::kF8e8m0;
    if (!is_ulp || !is_block_type) return {};
    return Invalid("TOSA has a ULP test for ", data.type.name, " only in a block-scaled output");
  }
  if (data.check.mode() != scales.check.mode() || (!is_ulp && data.check.mode() != "EXACT")) {
    return Invalid("a block-scaled output and its scales must both be EXACT, or both ULP");
  }
  if (!is_ulp) return {};
  if (scales.type.type != DType::kF8e8m0 || Info(data.type.type).bits > 8 ||
      data.type.type == DType::kF8e8m0) {
    return Invalid("TOSA has no ULP test for ", data.type.name, " with scales of ",
                   scales.type.name);
  }
  Dims covered = scales.shape;
  if (!covered.empty() && data.block_size > 0 && covered.back() <= kMaxElements / data.block_size) {
    covered.back() *= data.block_size;
    if (covered == data.shape) return {};
  }
  return Invalid("scales of the shape ", DimsText(scales.shape), " and a block_size of ",
                 data.block_size, " do not cover the shape ", DimsText(data.shape));
}

absl::StatusOr<std::vector<TensorPair>> OpenOutputs(std::span<const TosaOutput> outputs,
                                                    const TosaFiles& files) {
  std::vector<TensorPair> pairs;
  for (const TosaOutput& output : outputs) {
    TENSORCMP_ASSIGN_OR_RETURN(TensorPair pair, OpenOutput(output, files, pairs.size()));
    pairs.push_back(std::move(pair));
  }
  TENSORCMP_RETURN_IF_ERROR(CheckBlocks(outputs));
  if (pairs.size() == 2 && outputs[0].check.mode() == "ULP") {
    TENSORCMP_RETURN_IF_ERROR(Rescale(pairs[1], outputs[0].block_size, *pairs[0].expected));
  }
  return pairs;
}

}  // namespace

absl::StatusOr<std::vector<TensorPair>> OpenTosaTest(const TosaFiles& files) {
  const absl::StatusOr<std::vector<TosaOutput>> outputs = ReadDescription(files);
  if (!outputs.ok()) return Within(files.description, outputs.status());
  const std::string& name = outputs->front().name;
  for (int role = 0; role < kLoopRoles; ++role) {
    const size_t count = files.results[role].size();
    if (count == outputs->size() || (role == kBound && count < outputs->size())) continue;
    return Invalid("the output ", Quoted(name),
                   outputs->size() == 2 ? " needs two files for each result, as DATA,SCALES"
                                        : " has no scales, so each result is one file");
  }
  absl::StatusOr<std::vector<TensorPair>> pairs = OpenOutputs(*outputs, files);
  if (!absl::IsInvalidArgument(pairs.status())) return pairs;
  return std::vector<TensorPair>{{name, Unreadable(name, pairs.status()), ScalarTensor(0)}};
}

}  // namespace tensorcmp
