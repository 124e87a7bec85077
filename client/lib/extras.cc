#include "client/lib/extras.h"

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "client/lib/contents.h"
#include "core/tensor/roles.h"

namespace tensorcmp {
namespace {

bool IsSetting(const Tensor& tensor) { return tensor.extra == Extra::kSetting; }
bool IsOpaque(const HeapOptional<Tensor>& side) { return side && side->extra == Extra::kOpaque; }

}  // namespace

void DropOneSidedSettings(Role side, std::vector<Tensor>& own, std::span<const Tensor> other,
                          std::vector<std::string>& notes) {
  if (std::ranges::none_of(own, IsSetting) || std::ranges::any_of(other, IsSetting)) return;
  std::unordered_set<std::string_view> partners;
  for (const Tensor& tensor : other) partners.insert(tensor.name);
  const auto is_lone = [&](const Tensor& tensor) {
    return IsSetting(tensor) && !partners.contains(tensor.name);
  };
  std::vector<std::string> names;
  for (const Tensor& tensor : own) {
    if (is_lone(tensor)) names.push_back(tensor.name);
  }
  if (std::erase_if(own, is_lone) == 0) return;
  notes.push_back(
      absl::StrCat("only ", kRoleNames[side],
                   " has settings beside its tensors, so they are left out: ", QuotedList(names)));
}

absl::Status CompareOpaquePairs(Pairing& pairing) {
  std::vector<TensorPair> kept;
  kept.reserve(pairing.pairs.size());
  std::vector<std::string> same;
  for (TensorPair& pair : pairing.pairs) {
    if (IsOpaque(pair.actual) && IsOpaque(pair.expected)) {
      TENSORCMP_ASSIGN_OR_RETURN(const bool are_same, HaveSameBytes(*pair.actual, *pair.expected));
      if (are_same) {
        same.push_back(pair.name);
        pairing.left_out.push_back(std::move(pair));
        continue;
      }
    }
    for (const Role side : kSides) {
      if (!IsOpaque(pair.tensor(side))) continue;
      absl::Status& fault = pair.tensor(side)->fault;
      fault = Invalid(fault.message(), ", and the other side ",
                      pair.actual && pair.expected ? "has other bytes" : "lacks it",
                      "; save it as tensors, or leave it out with --exclude");
    }
    kept.push_back(std::move(pair));
  }
  pairing.pairs = std::move(kept);
  if (same.empty()) return absl::OkStatus();
  pairing.notes.push_back("no tensors, but the same bytes on both sides: " + QuotedList(same));
  return pairing.pairs.empty() ? Invalid("there is nothing to compare: ", pairing.notes.back())
                               : absl::OkStatus();
}

}  // namespace tensorcmp
