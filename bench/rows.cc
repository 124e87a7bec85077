#include "bench/rows.h"

namespace tensorcmp::bench {
namespace {

constexpr double kWorstDataTarget = 0.4, kExplainTarget = 1.0 / 3;
constexpr int64_t kSmallTensors = 10'000, kSmallElements = 1024;
constexpr const Pairing& kF32 = kPairings[0];

absl::StatusOr<Contenders> AgainstLimit(const Path& path, const Case& host, double target = 0) {
  TENSORCMP_ASSIGN_OR_RETURN(const Case placed, path.place(host));
  TENSORCMP_ASSIGN_OR_RETURN(Contender limit, path.limit(placed));
  limit.target = target;
  return Contenders{placed.ComparedBy(path.backend), limit};
}

absl::StatusOr<Contenders> With(absl::StatusOr<Contenders> contenders, const Path& path,
                                const Case& host, const std::string& name, double target = 0) {
  TENSORCMP_RETURN_IF_ERROR(contenders.status());
  TENSORCMP_ASSIGN_OR_RETURN(const Case placed, path.place(host));
  contenders->push_back(placed.ComparedBy(path.backend, name, target));
  return contenders;
}

void AddKindsOfData(const Path& path, const Pairing& pairing, int64_t size) {
  AddNoise(path, pairing, size);
  for (const Errors errors : ErrorsOf(pairing)) {
    if (errors == Errors::kNoise) continue;
    const char* kind = kErrorNames[static_cast<size_t>(errors)];
    AddRace(absl::StrCat(path.name, "/", pairing.name, "/", kind), [=, &pairing] {
      const Case noise = Case::Make(pairing, Errors::kNoise, size);

      return With(AgainstLimit(path, Case::Make(pairing, errors, size)), path, noise, "noise",
                  kWorstDataTarget);
    });
  }
}

void AddLayers(const Path& path, const std::string& folder) {
  AddRace(path.name + "/bf16-f32/layers", [=]() -> absl::StatusOr<Contenders> {
    TENSORCMP_ASSIGN_OR_RETURN(
        Workload workload, LoadWorkload(folder + "/bf16.safetensors", folder + "/f32.safetensors"));
    const int64_t tensors = std::ssize(workload.pairs), elements = workload.size_bytes / 6;
    const Pairing mixed{"layers", {{DType::kBf16, DType::kF32}}};
    return With(AgainstLimit(path, Case::Of(std::move(workload))), path,
                Case::Make(mixed, Errors::kNoise, elements / tensors, tensors), "noise",
                kWorstDataTarget);
  });
}

struct Explained {
  const char* name;
  Errors errors;
  int64_t columns;
};
constexpr auto kExplained = std::to_array<Explained>({{"noise", Errors::kNoise, 4096},
                                                      {"short-rows", Errors::kNoise, 4},
                                                      {"all-wrong", Errors::kAllWrong, 4096},
                                                      {"nan", Errors::kNans, 4096}});

// The rival is the same call without `explain`. The tolerance is so tight that noise fails too.
void AddExplain(const Path& path, const Pairing& pairing, const Explained& kind, int64_t size) {
  AddRace(absl::StrCat(path.name, "/explain/", pairing.name, "/", kind.name),
          [=, &pairing]() -> absl::StatusOr<Contenders> {
            Workload workload = MakeWorkload(pairing, kind.errors, size);
            const int64_t columns = std::min(kind.columns, size);
            workload.pairs[0].actual->shape =
                workload.pairs[0].expected->shape = {size / columns, columns};
            workload.options.set_atol(0);
            workload.options.set_rtol(1e-9);
            TENSORCMP_ASSIGN_OR_RETURN(Case placed, path.place(Case::Of(std::move(workload))));
            const Contender plain =
                placed.ComparedBy(path.backend, "the default path", kExplainTarget);
            placed.workload.options.set_explain(true);
            return Contenders{placed.ComparedBy(path.backend), plain};
          });
}

// Time is linear if ten times the work goes at the same rate.
void AddScaling(const Path& path, const std::string& name, int64_t elements, int64_t tensors) {
  AddRace(absl::StrCat(path.name, "/ten-times/", name), [=] {
    const bool is_one = tensors == 1;
    const Case large = Case::Of(MakeWorkload(kF32, Errors::kNoise, elements * (is_one ? 10 : 1),
                                             tensors * (is_one ? 1 : 10)));
    auto contenders = With(With(Contenders{}, path, large, "ours"), path,
                           Case::Make(kF32, Errors::kNoise, elements, tensors), "the usual size");
    if (!contenders.ok()) return contenders;
    // A first run each time, or malloc would charge one size for tidying up after the other.
    for (Contender& contender : *contenders) {
      contender.job = [job = contender.job] {
        const absl::StatusOr<double> first = job();
        return first.ok() ? job() : first;
      };
    }
    return contenders;
  });
}

}  // namespace

void AddNoise(const Path& path, const Pairing& pairing, int64_t size) {
  AddRace(absl::StrCat(path.name, "/", pairing.name, "/noise"), [=, &pairing] {
    return AgainstLimit(path, Case::Make(pairing, Errors::kNoise, size), path.target(pairing));
  });
}

void AddRows(const Path& path, const Settings& settings) {
  const int64_t usual = settings.Size(int64_t{1} << path.usual_log2_size);
  for (const Pairing& pairing : kPairings) AddKindsOfData(path, pairing, usual);
  if (!settings.layers.empty()) AddLayers(path, settings.layers);
  for (const Explained& kind : kExplained) {
    for (const Pairing& pairing : std::span(kPairings).first<2>())
      AddExplain(path, pairing, kind, usual);
  }
  for (int log2_size = 10; log2_size <= 28 - settings.shrink; log2_size += 2) {
    AddRace(absl::StrCat(path.name, "/size/2^", log2_size), [=] {
      return AgainstLimit(path, Case::Make(kF32, Errors::kNoise, int64_t{1} << log2_size));
    });
  }
  const int64_t tensors = std::max<int64_t>(settings.Size(kSmallTensors), 100);
  AddRace(path.name + "/size/small-tensors", [=] {
    return AgainstLimit(path, Case::Make(kF32, Errors::kNoise, kSmallElements, tensors));
  });
  AddScaling(path, "elements", usual, 1);
  AddScaling(path, "tensors", kSmallElements, tensors);
}

}  // namespace tensorcmp::bench
