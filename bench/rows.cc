#include "bench/rows.h"

namespace tensorcmp::bench {
namespace {

constexpr double kWorstDataTarget = 0.4, kExplainTarget = 1.0 / 3;
constexpr int64_t kSmallTensors = 10'000, kSmallElements = 1024;
constexpr const Pairing& kF32 = kPairings[0];

int64_t SmallTensorCount(const Settings& settings) {
  return std::max<int64_t>(settings.Size(kSmallTensors), 100);
}

absl::StatusOr<Contenders> AgainstLimit(const Path& path, const absl::StatusOr<Case>& c,
                                        double target = 0) {
  TENSORCMP_RETURN_IF_ERROR(c.status());
  TENSORCMP_ASSIGN_OR_RETURN(Contender limit, path.limit(*c));
  limit.target = target;
  return Contenders{c->ComparedBy(path.client), limit};
}

absl::StatusOr<Contenders> With(absl::StatusOr<Contenders> contenders, const Path& path,
                                const absl::StatusOr<Case>& c, const std::string& name,
                                double target = 0) {
  TENSORCMP_RETURN_IF_ERROR(contenders.status());
  TENSORCMP_RETURN_IF_ERROR(c.status());
  contenders->push_back(c->ComparedBy(path.client, name, target));
  return contenders;
}

// The default rtol is widened until the noise passes. The default atol stays, and so its guard.
void AddVerdict(const Path& path, const Pairing& pairing,
                const std::function<absl::StatusOr<Case>()>& make) {
  AddRace(absl::StrCat(path.name, "/", pairing.name, "/verdict"),
          [=, &pairing]() -> absl::StatusOr<Contenders> {
            TENSORCMP_ASSIGN_OR_RETURN(Case c, make());
            TENSORCMP_ASSIGN_OR_RETURN(Contender limit, path.limit(c));
            limit.target = path.targets(pairing).verdict;
            v1::Options& options = c.workload.options;
            const TypeInfo& type = Info(pairing.types.of[kActual]);
            if (IsFloat(type.type))
              options.set_rtol(std::max(type.default_rtol, std::ldexp(3, -type.fraction_bits)));
            if (options.has_atol()) options.set_atol(3);
            v1::Options exact;
            exact.set_atol(0), exact.set_rtol(0);
            if (path.client->SurelyPasses(c.workload.pairs, exact, {}))
              return absl::InternalError("noise has passed as exact");
            const auto job = [client = path.client, c]() -> absl::StatusOr<double> {
              const Stopwatch stopwatch;
              if (client->SurelyPasses(c.workload.pairs, c.workload.options, {}))
                return stopwatch.seconds();
              return absl::InternalError("noise has not passed");
            };
            return Contenders{{"ours", job, c.bytes()}, limit};
          });
}

void AddQuantized(const Path& path, int64_t size) {
  const auto make = [=] { return Case::Of(MakeQuantized(*path.preparer, size)); };
  AddRace(absl::StrCat(path.name, "/", kQuantized.name, "/noise"),
          [=] { return AgainstLimit(path, make(), path.targets(kQuantized).metrics); });
  AddVerdict(path, kQuantized, make);
}

void AddKindsOfData(const Path& path, const Pairing& pairing, int64_t size) {
  AddNoise(path, pairing, size);
  if (pairing.types.count <= kBound) {
    AddVerdict(path, pairing, [=, &pairing] { return path.Make(pairing, Errors::kNoise, size); });
  }
  for (const Errors errors : ErrorsOf(pairing)) {
    if (errors == Errors::kNoise) continue;
    const char* kind = kErrorNames[static_cast<size_t>(errors)];
    AddRace(absl::StrCat(path.name, "/", pairing.name, "/", kind), [=, &pairing] {
      return With(AgainstLimit(path, path.Make(pairing, errors, size)), path,
                  path.Make(pairing, Errors::kNoise, size), "noise", kWorstDataTarget);
    });
  }
}

void AddLayers(const Path& path, const std::string& folder) {
  AddRace(path.name + "/bf16-f32/layers", [=]() -> absl::StatusOr<Contenders> {
    TENSORCMP_ASSIGN_OR_RETURN(const Workload loaded, LoadLayers(folder));
    const int64_t tensors = std::ssize(loaded.pairs), elements = loaded.size_bytes / 6;
    const Pairing mixed{"layers", {{DType::kBf16, DType::kF32}}};
    return With(AgainstLimit(path, Case::Of(CopyTo(*path.preparer, loaded))), path,
                path.Make(mixed, Errors::kNoise, elements / tensors, tensors), "noise",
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
            TENSORCMP_ASSIGN_OR_RETURN(Workload workload,
                                       MakeWorkload(*path.preparer, pairing, kind.errors, size));
            const int64_t columns = std::min(kind.columns, size);
            workload.pairs[0].actual->shape =
                workload.pairs[0].expected->shape = {size / columns, columns};
            workload.options.set_atol(0);
            workload.options.set_rtol(1e-9);
            TENSORCMP_ASSIGN_OR_RETURN(Case c, Case::Of(std::move(workload)));
            const Contender plain = c.ComparedBy(path.client, "the default path", kExplainTarget);
            c.workload.options.set_explain(true);
            return Contenders{c.ComparedBy(path.client), plain};
          });
}

// Time is linear if ten times the work goes at the same rate.
void AddScaling(const Path& path, const std::string& name, int64_t elements, int64_t tensors) {
  AddRace(absl::StrCat(path.name, "/ten-times/", name), [=] {
    const bool is_one = tensors == 1;
    const auto large =
        Case::Of(MakeWorkload(*path.preparer, kF32, Errors::kNoise, elements * (is_one ? 10 : 1),
                              tensors * (is_one ? 1 : 10)));
    auto contenders = With(With(Contenders{}, path, large, "ours"), path,
                           path.Make(kF32, Errors::kNoise, elements, tensors), "the usual size");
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

absl::StatusOr<Case> Path::Make(const Pairing& pairing, Errors errors, int64_t elements,
                                int64_t tensors) const {
  TENSORCMP_ASSIGN_OR_RETURN(const Case c,
                             Case::Make(*preparer, pairing, errors, elements, tensors));
  return place(c);
}

void AddNoise(const Path& path, const Pairing& pairing, int64_t size) {
  AddRace(absl::StrCat(path.name, "/", pairing.name, "/noise"), [=, &pairing] {
    return AgainstLimit(path, path.Make(pairing, Errors::kNoise, size),
                        path.targets(pairing).metrics);
  });
}

void AddSmallTensors(const Path& path, const Settings& settings) {
  AddRace(path.name + "/size/small-tensors", [path, tensors = SmallTensorCount(settings)] {
    return AgainstLimit(path, path.Make(kF32, Errors::kNoise, kSmallElements, tensors));
  });
}

void AddRows(const Path& path, const Settings& settings) {
  const int64_t usual = settings.Size(int64_t{1} << path.usual_log2_size);
  for (const Pairing& pairing : kPairings) {
    // Bytes take twice the elements, so that no cache holds much of them.
    AddKindsOfData(path, pairing, Info(pairing.types.of[kExpected]).bits == 8 ? 2 * usual : usual);
  }
  AddQuantized(path, settings.Size(int64_t{1} << 26));
  if (!settings.layers.empty()) AddLayers(path, settings.layers);
  for (const Explained& kind : kExplained) {
    for (const Pairing& pairing : std::span(kPairings).first<2>())
      AddExplain(path, pairing, kind, usual);
  }
  for (int log2_size = 10; log2_size <= 28 - settings.shrink; log2_size += 2) {
    AddRace(absl::StrCat(path.name, "/size/2^", log2_size), [=] {
      return AgainstLimit(path, path.Make(kF32, Errors::kNoise, int64_t{1} << log2_size));
    });
  }
  AddSmallTensors(path, settings);
  AddScaling(path, "elements", usual, 1);
  AddScaling(path, "tensors", kSmallElements, SmallTensorCount(settings));
}

}  // namespace tensorcmp::bench
