// A policy sets the options and gates of a whole run by the tensors' names.
#pragma once

#include "client/lib/masks.h"
#include "client/lib/pairing.h"

namespace tensorcmp {

struct Policy {
  // A layer's options replace those of the layers before it, except that gates accumulate.
  struct Layer {
    v1::Options options;
    std::vector<const google::protobuf::FieldDescriptor*> given;  // A switch may be given as false.
    std::vector<std::string> patterns;  // A layer without any matches every name.
    bool is_optional = false;           // If set, its patterns may all match nothing.
    int64_t line = 0;
    // ParsePolicy sets only their path, which is empty to remove masks. ReadPolicy opens them.
    std::optional<Masks> masks;
    std::optional<Dims> mask_shape;
  };

  std::string path, sha256;  // The hash is that of the file.
  Layer for_all;
  std::vector<Layer> by_name;
  std::array<std::vector<Assembly>, 2> assemblies;  // Put these into the PairingOptions.

  std::vector<std::string> MaskPaths() const;
};

// Gives each pair its own options: the policy's for all, then `given`, then those of every section
// that matches. Without a rule among those, a baseline implies one for each pair. A pair whose rule
// has no use for its bound or baseline loses it. Masks follow the same order.
//
// A pair that came with options keeps them. A section that matches no pair, not even one that is
// left out, is an error unless it is optional.
//
// Returns the request's options, and notes each other pattern that matches nothing.
absl::StatusOr<v1::Options> ApplyPolicy(const Policy& policy, const v1::Options& given,
                                        bool has_baseline, Pairing& pairing);

}  // namespace tensorcmp
