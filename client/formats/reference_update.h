// Writes tensors of a run into the files of its reference, and into its manifest if it has one.
#pragma once

#include <map>
#include <unordered_map>

#include "base/output_file.h"
#include "client/formats/manifest.h"
#include "client/lib/pairing.h"

namespace tensorcmp {

// A file that tensorcmp can write keeps its other tensors. Any other is replaced by actual's file.
class ReferenceUpdate {
 public:
  enum class Choice : uint8_t {
    kKept,
    kMayFollow,  // It is approved only if its file is replaced whole.
    kChosen,
  };
  struct Side {
    std::string path;
    FileHints hints;
  };
  struct Change {
    const TensorPair* pair;
    std::string path;
    bool replaces_file;
  };

  // `choices` has one for each of the pairs, which must outlive the update. They are all that the
  // two sides gave. `is_rearranged` says that actual's tensors are not as they are in its files.
  absl::Status Plan(const std::array<Side, 2>& sides, std::span<TensorPair* const> pairs,
                    std::span<const Choice> choices, bool is_rearranged);
  // These leave out the chosen tensors that are the same already.
  const std::vector<Change>& changes() const { return changes_; }
  const std::string& manifest_path() const { return manifest_path_; }

  // Writes every new file beside the old one. Nothing has changed until Commit.
  absl::Status Stage();
  absl::Status Commit();

 private:
  // A leaf is a file that holds tensors itself, unlike a folder, an index or a manifest.
  struct Leaf {
    std::string path;
    TensorFile file;  // It has no format if it does not exist yet.
    // The rest is for the reference's leaves.
    std::vector<const TensorPair*> chosen;
    std::vector<Tensor> next;
    const Leaf* replacement = nullptr;
  };
  struct Place {
    Leaf* leaf = nullptr;  // It is null if several paths lead to the file.
    size_t index = 0;
  };

  absl::Status FindLeaves(Role role, const Side& side);
  absl::StatusOr<Place> PlaceOf(Role role, const Tensor& tensor) const;
  absl::StatusOr<Leaf*> LeafForNew(const std::string& name);
  bool CanWrite(const Leaf& leaf) const;
  absl::Status PlanWrite(Leaf& leaf);
  absl::Status PlanReplacement(Leaf& leaf, bool is_rearranged);
  absl::Status Follow(Leaf& leaf, const Tensor* before, const Tensor* after);
  void UpdateManifest();
  absl::Status WriteLeaf(const Leaf& leaf, OutputFile& out) const;

  std::array<std::map<std::string, Leaf>, 2> leaves_;
  // These are by side, and then by Tensor::origin.
  std::array<std::unordered_map<uint64_t, Place>, 2> places_;
  std::array<std::unordered_map<uint64_t, std::pair<const TensorPair*, Choice>>, 2> pairs_;
  std::string root_, manifest_path_;  // New tensors go into the root, if there is only one.
  Manifest manifest_;
  // The reference's tensors get these in their place, by their origins. Null removes one.
  std::unordered_map<uint64_t, const Tensor*> successors_;
  std::vector<Change> changes_;
  std::vector<std::pair<std::string, OutputFile>> staged_;
};

}  // namespace tensorcmp
