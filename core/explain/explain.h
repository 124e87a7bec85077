// A diagnosis says where, by how much and why a pair has failed, by reading it again.
#pragma once

#include "core/explain/reader.h"

namespace tensorcmp {

// Returns whether the pair was compared, has failed, and was to be explained.
bool WantsDiagnosis(const v1::Summary& summary);

// Opens the summary's pair again, and fills in the diagnosis. If the pair cannot be read as it was,
// the diagnosis says so. An error is the backend's or the pause's.
absl::Status ExplainPair(Backend& backend, const std::shared_ptr<const v1::Pair>& header,
                         const LocalSources& local, OperandOpener& opener,
                         const PairReader::Pause& pause, v1::Summary& summary);

// Returns whether the rule auto would pass a pair that has failed, and has its diagnosis.
absl::StatusOr<bool> PassesAuto(Backend& backend, const std::shared_ptr<const v1::Pair>& header,
                                const LocalSources& local, OperandOpener& opener,
                                const PairReader::Pause& pause, const v1::Summary& failed);

// Gives the summary a diagnosis that only says why there is none.
void OmitDiagnosis(std::string_view cause, v1::Summary& summary);

}  // namespace tensorcmp
