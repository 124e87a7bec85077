#include "client/lib/holders.h"

#include "client/lib/job.h"

namespace tensorcmp {
namespace {

bool HasShards(const TensorPair& pair) {
  return pair.ComparedCount() > 0 && (pair.actual->holder_of || pair.expected->holder_of);
}

// A server gives the indices, so they may be anything.
void SetHolders(const TensorPair& pair, const auto& first_index, const auto& last_index,
                auto& out) {
  const Dims first(first_index.begin(), first_index.end()),
      last(last_index.begin(), last_index.end());
  const Dims& shape = pair.expected->shape;
  const auto is_inside = [](int64_t at, int64_t size) { return at >= 0 && at < size; };
  if (!std::ranges::equal(first, shape, is_inside) || !std::ranges::equal(last, shape, is_inside))
    return;
  if (const auto& holder = pair.actual->holder_of)
    out.set_actual_holder(AsUtf8((*holder)(first, last)));
  if (const auto& holder = pair.expected->holder_of)
    out.set_expected_holder(AsUtf8((*holder)(first, last)));
}

// Visits every element in the message, so that a new figure needs nothing here.
void NameElements(const TensorPair& pair, google::protobuf::Message& message) {
  if (auto* element = google::protobuf::DynamicCastMessage<v1::Element>(&message)) {
    return SetHolders(pair, element->index(), element->index(), *element);
  }
  const auto& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) NameElements(pair, *reflection.MutableMessage(&message, field));
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      NameElements(pair, *reflection.MutableRepeatedMessage(&message, field, i));
    }
  }
}

}  // namespace

void NameHolders(const TensorPair& pair, Mismatches& mismatches) {
  if (!HasShards(pair)) return;
  for (v1::Element& element : mismatches) NameElements(pair, element);
}

void NameHolders(const TensorPair& pair, v1::Summary& summary) {
  if (!HasShards(pair)) return;
  NameElements(pair, summary);
  if (!summary.has_diagnosis()) return;
  v1::Diagnosis& diagnosis = *summary.mutable_diagnosis();
  if (summary.mismatch_count() > 0) {
    SetHolders(pair, diagnosis.first_index(), diagnosis.last_index(), diagnosis);
  } else if (diagnosis.has_outliers()) {
    SetHolders(pair, diagnosis.outliers().first_index(), diagnosis.outliers().last_index(),
               diagnosis);
  }
}

}  // namespace tensorcmp
