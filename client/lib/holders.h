// Says in a report which shards hold the elements that it quotes.
#pragma once

#include "client/lib/results.h"
#include "client/lib/tensor.h"

namespace tensorcmp {

void NameHolders(const TensorPair& pair, Mismatches& mismatches);
void NameHolders(const TensorPair& pair, v1::Summary& summary);

}  // namespace tensorcmp
