#include "client/cli/inputs.h"

#include <algorithm>

#include "base/text.h"
#include "client/formats/manifest.h"
#include "client/formats/mask_file.h"
#include "client/formats/name_map.h"
#include "core/tensor/roles.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kOtherRole = "other";

using Files = std::array<TensorFile, kMask>;

// Returns what the flags for one role's file start with, such as "--actual-".
std::string FlagPrefix(int role) { return absl::StrCat("--", kRoleNames[role], "-"); }

// Refuses a hint that no file needed and that a file contradicts. If it were ignored, bf16 bits
// saved as u16, for example, would be compared as integers.
absl::Status CheckHintsAgree(const FileHints& hints, std::span<const TensorFile> files,
                             std::string_view prefix) {
  const bool type_unused = hints.type && std::ranges::none_of(files, &TensorFile::used_type_hint);
  const bool shape_unused =
      hints.shape && std::ranges::none_of(files, &TensorFile::used_shape_hint);
  for (const TensorFile& file : files) {
    for (const Tensor& tensor : file.tensors) {
      if (!tensor.fault.ok() || tensor.is_extra()) continue;
      const bool wrong_type = type_unused && Unpacked(tensor.type) != Unpacked(*hints.type);
      if (!wrong_type && !(shape_unused && tensor.shape != hints.shape)) continue;
      return Invalid(prefix, wrong_type ? "dtype" : "shape",
                     " is only for files that do not describe themselves, and tensor ",
                     Quoted(tensor.name), " is ", Info(tensor.type).name, " ",
                     DimsText(tensor.shape));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Files> OpenFiles(const InputFlags& flags, const FileCallback& on_file) {
  Files files;
  for (int role = 0; role < std::ssize(files); ++role) {
    if (!flags.paths[role]) continue;
    const std::string& path = *flags.paths[role];
    TENSORCMP_ASSIGN_OR_RETURN(files[role], OpenTensorFile(path, flags.HintsFor(role)));
    on_file(kRoleNames[role], path, IsManifest(path));
    for (const std::string& part : std::exchange(files[role].parts, {})) {
      on_file(kRoleNames[role], part, IsManifest(path));
    }
    if (role > kExpected) {
      std::erase_if(files[role].tensors, [](const Tensor& t) { return t.extra == Extra::kOpaque; });
    }
    if (role != kBaseline)
      TENSORCMP_RETURN_IF_ERROR(
          CheckHintsAgree(flags.own[role].hints, {&files[role], 1}, FlagPrefix(role)));
  }
  TENSORCMP_RETURN_IF_ERROR(CheckHintsAgree(flags.shared.hints, files, "--"));
  return files;
}

// Refuses a flag that changed nothing, since integers would then be compared unscaled.
absl::Status CheckUsed(ScaleFlags flags, ScaleUse use, std::string_view prefix) {
  if (std::exchange(flags.unpack, std::nullopt) && !use.unpacked) {
    return Invalid(prefix, "unpack finds no u8 tensor");
  }
  if (use.scaled || flags == ScaleFlags{}) return absl::OkStatus();
  if (!flags.scale) return Invalid("the flags for quantized tensors need ", prefix, "scale");
  return Invalid(prefix, "scale ", Quoted(*flags.scale),
                 " fits no tensor: it takes integers of up to 32 bits and floats of up to 8, "
                 "which have no scale yet and whose names find one");
}

absl::Status ScaleFiles(const InputFlags& flags, Files& files) {
  ScaleUse any;
  for (const Role side : kSides) {
    const ScaleFlags& own = flags.own[side].scales;
    TENSORCMP_ASSIGN_OR_RETURN(const ScaleUse use,
                               ApplyScales(own.WithDefaults(flags.shared.scales), files[side]));
    TENSORCMP_RETURN_IF_ERROR(CheckUsed(own, use, FlagPrefix(side)));
    any = {any.scaled || use.scaled, any.unpacked || use.unpacked};
  }
  return CheckUsed(flags.shared.scales, any, "--");
}

absl::Status AddMasks(const InputFlags& flags, Pairing& pairing, const FileCallback& on_file) {
  const std::optional<std::string>& path = flags.paths[kMask];
  if (!path) return flags.mask_shape ? Invalid("--mask-shape needs --mask FILE") : absl::OkStatus();
  TENSORCMP_ASSIGN_OR_RETURN(const Masks masks, OpenMasks(*path, flags.mask_shape));
  on_file(kOtherRole, *path, IsManifest(*path));
  for (const std::string& part : masks.parts) on_file(kOtherRole, part, IsManifest(*path));
  return AttachMasks(masks, pairing.AllPairs(), pairing.notes);
}

// A tensor that is compared with itself could never fail, unless it is permuted first.
void RefuseSameFiles(const InputFlags& flags, Pairing& pairing) {
  const Dims& order = flags.pairing.permutation;
  for (TensorPair& pair : pairing.pairs) {
    if (!pair.actual || !pair.expected || pair.actual->origin != pair.expected->origin) continue;
    if (pair.actual->shape.size() == order.size() && !std::ranges::is_sorted(order)) continue;
    if (!pair.actual->fault.ok() || !pair.expected->fault.ok()) continue;
    pair.actual->fault = Invalid("the same file is on both sides; check the paths ",
                                 Quoted(flags.paths[kActual].value_or("")), " and ",
                                 Quoted(flags.paths[kExpected].value_or("")),
                                 " and any links in them, or use a copy");
  }
}

}  // namespace

FileHints InputFlags::HintsFor(int role) const {
  // A baseline is written the same way as actual, so it takes actual's hints.
  const FileHints &first = own[role == kBaseline ? kActual : role].hints, &second = shared.hints;
  return {first.type ? first.type : second.type, first.shape ? first.shape : second.shape,
          first.skip_lines ? first.skip_lines : second.skip_lines,
          first.decimal_comma || second.decimal_comma,
          first.empty_cells != EmptyCells::kUnstated ? first.empty_cells : second.empty_cells};
}

std::vector<std::string> InputFlags::NamedPaths() const {
  std::vector<std::optional<std::string>> all(paths.begin(), paths.end());
  all.push_back(name_map);
  for (const ScaleFlags& each : {shared.scales, own[kActual].scales, own[kExpected].scales}) {
    all.insert(all.end(), {each.scale, each.zero_point, each.global_scale});
  }
  std::vector<std::string> named;
  for (const std::optional<std::string>& path : all) {
    if (path) named.push_back(*path);
  }
  return named;
}

absl::StatusOr<Pairing> OpenPairs(const InputFlags& flags, const FileCallback& on_file) {
  TENSORCMP_ASSIGN_OR_RETURN(Files files, OpenFiles(flags, on_file));
  TENSORCMP_RETURN_IF_ERROR(ScaleFiles(flags, files));
  for (const TensorFile& file : files) {
    for (const std::string& path : file.parts) on_file(kOtherRole, path, false);
  }
  std::vector<std::string> notes;
  for (int role = 0; role < std::ssize(files); ++role) {
    const TensorFile& file = files[role];
    if (flags.paths[role] && file.tensors.empty()) {
      return Invalid(*flags.paths[role], ": it holds no tensors to compare",
                     file.notes.empty() ? "" : "; " + file.notes.back());
    }
    if (role != kActual && flags.paths[role] == flags.paths[kActual]) continue;
    notes.insert(notes.end(), file.notes.begin(), file.notes.end());
  }
  PairingOptions options = flags.pairing;
  options.pair_lone_tensors = !files[kActual].is_folder() || !files[kExpected].is_folder();
  if (flags.name_map) {
    TENSORCMP_ASSIGN_OR_RETURN(options.name_map, ReadNameMap(*flags.name_map));
    on_file(kOtherRole, *flags.name_map, true);
  }
  TENSORCMP_ASSIGN_OR_RETURN(
      Pairing pairing,
      MoveIntoPairs(std::move(files[kActual].tensors), std::move(files[kExpected].tensors),
                    files[kBound].tensors, options, files[kBaseline].tensors));
  RefuseSameFiles(flags, pairing);
  pairing.notes.insert(pairing.notes.begin(), notes.begin(), notes.end());
  TENSORCMP_RETURN_IF_ERROR(AddMasks(flags, pairing, on_file));
  return pairing;
}

}  // namespace tensorcmp
