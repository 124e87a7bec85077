#include "server/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/exposer.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "core/tensor/roles.h"
#include "net/address.h"

namespace tensorcmp {

using prometheus::Counter;
using prometheus::Family;

struct Metrics::Series final : prometheus::Collectable {
  Series(Backend& its_backend, const Slots& its_slots, const Store* its_store)
      : backend(its_backend), slots(its_slots), store(its_store) {
    // A series that starts at 0 shows its first event as a rise.
    for (const v1::Verdict verdict : {v1::VERDICT_PASS, v1::VERDICT_FAIL, v1::VERDICT_ERROR}) {
      pairs_by_verdict[verdict] = &pairs.Add({{"verdict", VerdictWord(verdict)}});
    }
    for (int number = v1::ROUTE_INLINE; number <= v1::Route_MAX; ++number) {
      const auto route = static_cast<v1::Route>(number);
      if (route == v1::ROUTE_DEVICE_COPY || route == v1::ROUTE_IN_PROCESS)
        continue;  // Only clients know these.
      bytes_by_route[route] =
          &bytes.Add({{"route", absl::StrReplaceAll(RouteName(route), {{" ", "_"}})}});
    }
    for (const char* reason : std::span(kRefusalNames).subspan(1)) {
      refusals.Add({{"reason", reason}});
    }
  }

  Family<Counter>& AddCounter(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name("tensorcmp_" + name).Help(help).Register(registry);
  }

  std::vector<prometheus::MetricFamily> Collect() const override {
    prometheus::Registry now;
    const auto set = [&now](const std::string& name, const std::string& help, int64_t value,
                            const prometheus::Labels& labels = {}) {
      auto& family = prometheus::BuildGauge().Name("tensorcmp_" + name).Help(help).Register(now);
      family.Add(labels).Set(static_cast<double>(value));
    };
    set("slots", "How many calls may compare at once.", slots.count());
    set("slots_in_use", "Calls that are comparing.", slots.count() - slots.free());
    set("open_handles", "Device handles that calls have open.", OpenHandleCount());
    if (store != nullptr) {
      const v1::StoreInfo info = store->Describe();
      set("store_bytes", "What the store holds.", info.used_bytes());
      set("store_references", "References in the store.", info.reference_count());
    }
    for (const GpuLoad& gpu : backend.Probe()) {
      set("gpu_free_bytes", "GPU memory that no process has.", gpu.free_bytes, {{"gpu", gpu.uuid}});
      set("gpu_total_bytes", "All of a GPU's memory.", gpu.total_bytes, {{"gpu", gpu.uuid}});
    }
    std::vector<prometheus::MetricFamily> families = registry.Collect();
    std::ranges::move(now.Collect(), std::back_inserter(families));
    return families;
  }

  Backend& backend;
  const Slots& slots;
  const Store* store;
  prometheus::Registry registry;
  Family<Counter>& calls = AddCounter("calls_total", "Calls that have ended.");
  Family<Counter>& verdicts = AddCounter("verdicts_total", "Calls that gave a verdict.");
  Family<Counter>& pairs = AddCounter("pairs_total", "Pairs that got a summary.");
  Family<Counter>& bytes = AddCounter("compared_bytes_total", "Operands' bytes.");
  Counter& uploaded = AddCounter("uploaded_bytes_total", "Bytes sent to the store.").Add({});
  Family<Counter>& refusals = AddCounter("refusals_total", "Calls turned away or cut short.");
  Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                               .Name("tensorcmp_call_seconds")
                                               .Help("How long calls kept their slots.")
                                               .Register(registry);
  std::array<Counter*, v1::Verdict_ARRAYSIZE> pairs_by_verdict{};
  std::array<Counter*, v1::Route_ARRAYSIZE> bytes_by_route{};
};

Metrics::Metrics(Backend& backend, const Slots& slots, const Store* store)
    : series_(std::make_shared<Series>(backend, slots, store)) {}

Metrics::~Metrics() = default;

absl::StatusOr<std::string> Metrics::Serve(const std::string& address) {
  absl::Status refusal =
      Invalid("cannot serve metrics on ", Quoted(address),
              ": it must be a free HOST:PORT of this machine, such as 0.0.0.0:9464");
  if (IsUnix(address) || !CheckAddress(address).ok()) return refusal;
  try {
    exposer_ = std::make_unique<prometheus::Exposer>(std::vector<std::string>{
        "listening_ports", address, "num_threads", "2", "request_timeout_ms", "5000"});
  } catch (const std::exception&) {
    return refusal;
  }
  exposer_->RegisterCollectable(series_);
  return WithPort(address, exposer_->GetListeningPorts().front());
}

void Metrics::CountPair(v1::Verdict verdict) { series_->pairs_by_verdict[verdict]->Increment(); }

void Metrics::CountBytes(const BytesByRoute& bytes) {
  for (size_t route = 0; route < bytes.size(); ++route) {
    if (Counter* counter = series_->bytes_by_route[route]) {
      counter->Increment(static_cast<double>(bytes[route]));
    }
  }
}

void Metrics::CountUpload(int64_t bytes) {
  series_->uploaded.Increment(static_cast<double>(bytes));
}

void Metrics::CountCall(const CallRecord& call) {
  const std::string status = absl::StatusCodeToString(call.status.code());
  series_->calls.Add({{"method", call.method}, {"status", status}}).Increment();
  if (call.verdict != v1::VERDICT_UNSPECIFIED) {
    series_->verdicts.Add({{"verdict", VerdictWord(call.verdict)}}).Increment();
  }
  if (call.refusal != Refusal::kNone) {
    const char* reason = kRefusalNames[static_cast<size_t>(call.refusal)];
    series_->refusals.Add({{"reason", reason}}).Increment();
  }
  if (!call.was_admitted) return;
  const prometheus::Histogram::BucketBoundaries buckets = {0.001, 0.003, 0.01, 0.03, 0.1, 0.3,
                                                           1,     3,     10,   30,   100, 300};
  series_->seconds.Add({{"method", call.method}}, buckets).Observe(call.seconds);
}

}  // namespace tensorcmp
