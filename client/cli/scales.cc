#include "client/cli/scales.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/lib/rearrange.h"
#include "core/sources/unpacked.h"
#include "kernels/element/code.h"

namespace tensorcmp {
namespace {

// Accepts only the types that quantizers store, so that token IDs and masks are left alone.
bool IsQuantizable(const Tensor& tensor) {
  const TypeInfo& info = Info(tensor.type);
  return (tensor.fault.ok() || tensor.fit) && !tensor.is_extra() && info.kind != Kind::kBool &&
         info.bits <= (info.kind == Kind::kFloat ? 8 : 32);
}

// Finds one flag's value for each tensor, by the tensor's name.
class ScaleLookup {
 public:
  // A pattern is "*_scale", or "*_packed=*_scale" where it replaces the name's end.
  absl::Status Open(const std::string& text, const FileHints& hints, TensorFile& file) {
    if (double number = 0; absl::SimpleAtod(text, &number)) {
      if (!std::isfinite(number)) return Invalid(Quoted(text), " is not finite");
      only_ = ScalarTensor(number);
    } else if (text.starts_with('*')) {
      const size_t sign = text.find("=*");
      suffix_ = sign == std::string::npos ? "" : text.substr(1, sign - 1);
      new_suffix_ = text.substr(sign == std::string::npos ? 1 : sign + 2);
      if (suffix_ == new_suffix_) return Invalid(Quoted(text), " needs a suffix, as in '*_scale'");
      is_own_file_ = true;
      for (const Tensor& tensor : file.tensors) by_name_.emplace(tensor.name, tensor);
    } else {
      TENSORCMP_ASSIGN_OR_RETURN(TensorFile other, OpenTensorFile(text, hints));
      std::erase_if(other.tensors, std::mem_fn(&Tensor::is_extra));
      file.parts.push_back(text);
      file.parts.insert(file.parts.end(), other.parts.begin(), other.parts.end());
      file.notes.insert(file.notes.end(), other.notes.begin(), other.notes.end());
      if (other.tensors.size() == 1 && std::ranges::count_if(file.tensors, IsQuantizable) == 1) {
        only_ = other.tensors[0];
      }
      for (const Tensor& tensor : other.tensors) by_name_.emplace(tensor.name, tensor);
    }
    return absl::OkStatus();
  }

  // If the value is a tensor in the same file, its name is added to `taken`.
  std::optional<Tensor> Find(std::string_view name, std::set<std::string>& taken) const {
    if (only_) return only_;
    if (!absl::ConsumeSuffix(&name, suffix_)) return std::nullopt;
    const auto found = by_name_.find(absl::StrCat(name, new_suffix_));
    if (found == by_name_.end()) return std::nullopt;
    if (is_own_file_) taken.insert(found->first);
    return found->second;
  }

 private:
  std::optional<Tensor> only_;
  std::unordered_map<std::string, Tensor> by_name_;
  std::string suffix_, new_suffix_;
  bool is_own_file_ = false;
};

absl::StatusOr<double> ReadGlobalScale(const Tensor& tensor) {
  TENSORCMP_RETURN_IF_ERROR(tensor.fault);
  if (CountOf(tensor.shape) != 1 || IsComplex(tensor.type)) {
    return Invalid("its global scale must be one real number, not ", Info(tensor.type).name, " ",
                   DimsText(tensor.shape));
  }
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, ReadOnHost(*tensor.source, tensor.type, 0, 1));
  return LoadValue(CodeOf(tensor.type), bytes.data, 0);
}

class Scaler {
 public:
  Scaler(const ScaleFlags& flags, TensorFile& file) : flags_(flags), file_(file) {}

  // Returns whether any tensor got a scale.
  absl::StatusOr<bool> Run() {
    const auto open = [&](const char* what, const std::optional<std::string>& text,
                          const FileHints& hints, ScaleLookup& lookup) {
      return text ? Within(what, lookup.Open(*text, hints, file_)) : absl::OkStatus();
    };
    TENSORCMP_RETURN_IF_ERROR(
        open("the scale", flags_.scale, {flags_.scale_type, flags_.scale_shape}, scales_));
    TENSORCMP_RETURN_IF_ERROR(
        open("the zero point", flags_.zero_point, {.shape = flags_.scale_shape}, zero_points_));
    TENSORCMP_RETURN_IF_ERROR(open("the global scale", flags_.global_scale, {}, global_scales_));
    bool has_scaled = false;
    for (Tensor& tensor : file_.tensors) {
      if (!IsQuantizable(tensor) || tensor.quantization != nullptr) continue;
      const std::optional<Tensor> scale = scales_.Find(tensor.name, taken_);
      if (!scale) continue;
      has_scaled = true;
      const absl::StatusOr<Quantization> quantization = MakeQuantization(tensor.name, *scale);
      if (quantization.ok()) {
        tensor.quantization = std::make_shared<Quantization>(*quantization);
      } else {
        tensor.fault = quantization.status(), tensor.fit = nullptr;
      }
    }
    std::erase_if(file_.tensors,
                  [&](const Tensor& tensor) { return taken_.contains(tensor.name); });
    if (flags_.zero_point && has_scaled && !has_zero_point_) {
      return Invalid("the zero point ", Quoted(*flags_.zero_point),
                     " is found for no tensor that has a scale; correct it, or leave it out for 0");
    }
    if (!without_zero_point_.empty()) {
      file_.notes.push_back("found no zero point, and took 0, for " +
                            QuotedList(without_zero_point_));
    }
    return has_scaled;
  }

 private:
  absl::StatusOr<Quantization> MakeQuantization(const std::string& name, const Tensor& scale) {
    Quantization q{
        scale, zero_points_.Find(name, taken_), {flags_.axis, flags_.block.value_or(Dims{})}};
    const std::optional<Tensor> global = global_scales_.Find(name, taken_);
    // Symmetric tensors often have no zero point in a file where others do.
    if (flags_.zero_point && !q.zero_point) without_zero_point_.push_back(name);
    has_zero_point_ |= q.zero_point.has_value();
    if (flags_.global_scale && !global) return Invalid("it has a scale, but no global scale");
    if (global) {
      TENSORCMP_ASSIGN_OR_RETURN(q.global_scale, ReadGlobalScale(*global));
    }
    if (flags_.scale_type && scale.fault.ok() && Unpacked(scale.type) != *flags_.scale_type) {
      TENSORCMP_ASSIGN_OR_RETURN(q.scale, Reinterpret(scale, *flags_.scale_type));
    }
    return q;
  }

  const ScaleFlags& flags_;
  TensorFile& file_;
  ScaleLookup scales_, zero_points_, global_scales_;
  std::set<std::string> taken_;
  std::vector<std::string> without_zero_point_;
  bool has_zero_point_ = false;
};

// Returns whether any tensor was unpacked.
absl::StatusOr<bool> Unpack(DType type, TensorFile& file) {
  const auto* packed = std::ranges::find_if(kTypes, [&](const TypeInfo& info) {
    return IsPacked(info.type) && info.unpacked == Unpacked(type);
  });
  if (packed == kTypes.end())
    return Invalid("only a 4-bit type can be unpacked, not ", Info(type).name);
  bool has_unpacked = false;
  for (Tensor& tensor : file.tensors) {
    if (tensor.type != DType::kU8 || !tensor.fault.ok()) continue;
    TENSORCMP_ASSIGN_OR_RETURN(tensor, Reinterpret(tensor, packed->type));
    tensor.fit = nullptr;
    has_unpacked = true;
  }
  return has_unpacked;
}

}  // namespace

ScaleFlags ScaleFlags::WithDefaults(const ScaleFlags& shared) const {
  const auto pick = [&](auto flag) { return (this->*flag ? *this : shared).*flag; };
  using F = ScaleFlags;
  return {pick(&F::scale), pick(&F::zero_point), pick(&F::global_scale), pick(&F::axis),
          pick(&F::block), pick(&F::scale_type), pick(&F::scale_shape),  pick(&F::unpack)};
}

absl::StatusOr<ScaleUse> ApplyScales(const ScaleFlags& flags, TensorFile& file) {
  ScaleUse use;
  if (flags.scale && std::ranges::any_of(file.tensors, IsQuantizable)) {
    TENSORCMP_ASSIGN_OR_RETURN(use.scaled, Scaler(flags, file).Run());
  }
  if (flags.unpack) {
    TENSORCMP_ASSIGN_OR_RETURN(use.unpacked, Unpack(*flags.unpack, file));
  }
  return use;
}

}  // namespace tensorcmp
