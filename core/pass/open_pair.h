// An open pair has its sources resolved, its operands checked and its comparison planned.
#pragma once

#include <optional>

#include "core/options/options.h"
#include "core/sources/scales.h"
#include "core/tensor/roles.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

// Sources in this process stand in for the chunks of streamed operands.
using LocalSources = ByRole<std::shared_ptr<const Source>>;

// Returns the error of the tensor `name`. `field` may be empty.
v1::Error PairError(std::string_view name, std::string_view field, const absl::Status& status,
                    v1::ErrorReason reason);

// Returns whether the status is OK. If not, it becomes the summary's error.
bool OkOrSetError(v1::Summary& summary, const absl::Status& status, v1::ErrorReason reason,
                  std::string_view field = {});

// This says which options a pair takes if its header has its own.
enum class Precedence : uint8_t { kHeader, kGiven };

struct OpenPair {
  // Fills in an empty summary as far as the header allows, with a verdict if the answer is known
  // without reading. The header's actual and expected have sources.
  OpenPair(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local,
           OperandOpener& opener, const CheckedOptions& request_options, v1::Summary& summary,
           Precedence precedence = Precedence::kHeader);

  // Files must not stay open while the pair waits for its batch.
  void CloseSources() { operands = {}; }

  OpenedOperands operands;
  OperandTypes types;  // Unlike the plan's, these include the baseline.
  ByRole<Memory> memory{};
  PairPlan plan;
  int64_t element_count = 0;
  bool wants_partial = false;
};

}  // namespace tensorcmp
