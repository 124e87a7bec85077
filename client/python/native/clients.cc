// Runs a comparison without the GIL.
#include <bit>
#include <chrono>

#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "client/formats/policy_file.h"
#include "client/lib/recorded_run.h"
#include "client/python/native/plain.h"
#include "core/options/rules.h"
#include "net/address.h"

namespace tensorcmp::python {
namespace {

struct ClientHolder {
  std::shared_ptr<Client> client;
};

ClientHolder MakeLocal(std::string_view backend, int threads) {
  if (threads < 0) Raise(Invalid("threads is ", threads, "; it must be 0 or more"));
  if (backend == "auto") return {MakeLocalClient(MakeAutoBackend(threads))};
  if (backend == "cpu") return {MakeLocalClient(MakeCpuBackend(threads))};
  if (backend == "cuda") return {MakeLocalClient(OrRaise(MakeCudaBackend(threads)))};
  Raise(Invalid("unknown backend ", Quoted(backend), "; the backends are auto, cuda and cpu"));
}

// `settings` are pairs of a name and its text. The last argument only keys Python's cache.
ClientHolder MakeRemote(const std::string& address, bool fallback, const nb::tuple& settings,
                        const nb::tuple& /*environment*/) {
  OrRaise(ParseAddresses(address));
  RemoteOptions options = OrRaise(RemoteOptions::FromEnvironment());
  options.fallback = fallback;
  for (const nb::handle entry : settings) {
    const auto [name, text] = nb::cast<std::tuple<std::string, std::string>>(entry);
    const std::string flag = absl::StrReplaceAll(name, {{"_", "-"}});
    const absl::Status status = SetRemoteOption(flag, text, options);
    if (!status.ok()) Raise(Within(name, status));
  }
  return {MakeRemoteClient(address, options)};
}

using MaybeTensor = std::optional<Tensor>;
using PairTuple = std::tuple<std::string, MaybeTensor, MaybeTensor, MaybeTensor,
                             std::optional<nb::dict>, MaybeTensor, MaybeTensor>;

// Returns work(progress), which runs without the GIL. The progress function lets Ctrl-C, test
// runners' alarms and other threads' forks through, a few times a second.
template <class Work>
auto Interruptibly(const Work& work) {
  using Clock = std::chrono::steady_clock;
  const WithoutGil released;
  return work([&, last = Clock::now()](int64_t, int64_t) mutable {
    if (Clock::now() - last < std::chrono::milliseconds(100)) return;
    released.Pause([] {
      if (PyErr_CheckSignals() != 0) nb::raise_python_error();
    });
    last = Clock::now();
  });
}

std::optional<Policy> PolicyOf(const nb::object& recording) {
  if (recording.is_none() || recording.attr("policy").is_none()) return std::nullopt;
  return OrRaise(ReadPolicy(PathOf(nb::cast<nb::bytes>(recording.attr("policy")))));
}

bool MakesTensors(const nb::object& recording) {
  const std::optional<Policy> policy = PolicyOf(recording);
  return policy && !(policy->assemblies[kActual].empty() && policy->assemblies[kExpected].empty());
}

// Applies the fields of tensorcmp/_recording.py's Recording, which may be None.
nb::object Run(const ClientHolder& self, Pairing pairing, const nb::dict& arguments,
               const nb::object& recording) {
  v1::Options options = ToOptions(arguments);
  std::optional<ShardChoice> shard;
  std::vector<std::tuple<std::string, nb::bytes, bool>> files;
  v1::Run given;
  if (!recording.is_none()) {
    files = nb::cast<decltype(files)>(recording.attr("files"));
    const auto notes = nb::cast<std::vector<std::string>>(recording.attr("notes"));
    pairing.notes.insert(pairing.notes.begin(), notes.begin(), notes.end());
    if (const auto text = nb::cast<std::optional<std::string>>(recording.attr("shard")))
      shard = OrRaise(ParseShard(*text));
    for (const auto& [key, value] :
         nb::cast<std::vector<std::tuple<std::string, std::string>>>(recording.attr("labels"))) {
      OrRaise(AddLabel(key, value, given));
    }
  }
  const bool has_baseline = std::ranges::any_of(pairing.pairs, [](const TensorPair& pair) {
    return pair.baseline.has_value() || pair.expects_baseline;
  });
  for (TensorPair& pair : pairing.pairs) pair.expects_baseline = has_baseline;
  if (const std::optional<Policy> policy = PolicyOf(recording)) {
    options = OrRaise(ApplyPolicy(*policy, options, has_baseline, pairing));
    NotePolicy(*policy, given);
  } else if (has_baseline && options.rule() == v1::RULE_UNSPECIFIED) {
    options.set_rule(RuleForBaseline(options));
  }
  RecordedRun run(std::move(given));
  for (const auto& [role, path, is_in_plan] : files) run.AddFile(role, PathOf(path), is_in_plan);
  Results results(Results::Storage::kInMemory);
  OrRaise(Interruptibly([&](const Progress& progress) {
    return run.Compare(*self.client, pairing, options, shard, results, progress);
  }));
  return WrapReport(std::move(results.mutable_head()));
}

std::vector<TensorPair> ToPairs(const nb::list& tuples) {
  std::vector<TensorPair> pairs;
  pairs.reserve(tuples.size());
  for (const nb::handle tuple : tuples) {
    auto [name, actual, expected, bound, own, baseline, mask] = nb::cast<PairTuple>(tuple);
    pairs.push_back({std::move(name), std::move(actual), std::move(expected), std::move(bound)});
    if (own) pairs.back().options = ToOptions(*own);
    pairs.back().baseline = std::move(baseline);
    pairs.back().mask = std::move(mask);
  }
  return pairs;
}

nb::object Compare(const ClientHolder& self, const nb::list& tuples, const nb::dict& arguments,
                   const nb::object& recording) {
  return Run(self, {ToPairs(tuples)}, arguments, recording);
}

nb::object CompareNamed(const ClientHolder& self, const nb::object& sides,
                        const nb::dict& arguments, const nb::object& recording) {
  return Run(self, PairNamed(sides, PolicyOf(recording)), arguments, recording);
}

// A call that keeps its handles open also keeps `owner`.
nb::object ComparePlain(const ClientHolder& self, const std::vector<std::string>& names,
                        const nb::list& shapes, const nb::tuple& columns, nb::object owner,
                        const nb::dict& arguments) {
  const PlainPairs plain(columns);
  const Lease lease = LeaseObject(std::move(owner));
  std::vector<Dims> dims(names.size());
  for (size_t i = 0; i < dims.size(); ++i) {
    for (const nb::handle size : nb::cast<nb::tuple>(shapes[i]))
      dims[i].push_back(nb::cast<int64_t>(size));
  }
  std::vector<TensorPair> pairs;
  pairs.reserve(names.size());
  OrRaise([&] {
    const WithoutGil released;  // A driver call may wait for a host callback that needs the GIL.
    for (size_t i = 0; i < names.size(); ++i) {
      absl::StatusOr<TensorPair> pair = ViewPlainPair(plain.pairs[i], plain.stream, dims[i], lease);
      if (!pair.ok()) return Within("tensor " + Quoted(names[i]), pair.status());
      pairs.emplace_back(*std::move(pair)).name = names[i];
    }
    return absl::OkStatus();
  }());
  return Run(self, {std::move(pairs)}, arguments, nb::none());
}

bool SurelyPasses(const ClientHolder& self, const nb::list& tuples, const nb::dict& arguments) {
  const v1::Options options = ToOptions(arguments);
  const std::vector<TensorPair> pairs = ToPairs(tuples);
  return Interruptibly([&](const Progress& progress) {
    return self.client->SurelyPasses(pairs, options, progress);
  });
}

// Holds all of one plain pair's assertion but its memory.
struct PlainCheck {
  PlainCheck(const nb::dict& arguments, std::string_view actual, std::string_view expected)
      : options(ToOptions(arguments)),
        actual_type(OrRaise(ParseType(actual))),
        expected_type(OrRaise(ParseType(expected))) {}

  v1::Options options;
  DType actual_type, expected_type;
};

bool SingleSurelyPasses(const ClientHolder& self, const PlainCheck& check, uintptr_t actual,
                        uintptr_t expected, int64_t count, StreamNumber stream) {
  const DensePair pair{check.actual_type, check.expected_type,
                       std::bit_cast<const std::byte*>(actual),
                       std::bit_cast<const std::byte*>(expected), count};
  const WithoutGil released;
  return SurelyPassPlainly(*self.client, {&pair, 1}, stream, check.options);
}

struct KeptHandles {
  Lease lease;

  void Close() {
    Lease last = std::move(lease);
    const WithoutGil released;  // This waits for the server.
    last.reset();
  }
};

bool PlainSurelyPasses(const ClientHolder& self, const nb::tuple& columns,
                       const nb::dict& arguments) {
  const v1::Options options = ToOptions(arguments);
  const PlainPairs plain(columns);
  const WithoutGil released;
  return SurelyPassPlainly(*self.client, plain.pairs, plain.stream, options);
}

}  // namespace

void BindClients(nb::module_& module) {
  nb::list variables;
  RemoteOptions unused;
  for (const Flag& flag : RemoteFlags(unused))
    variables.append(flag.VariableName(kRemoteVariablePrefix));
  module.attr("REMOTE_VARIABLES") = variables;
  module.def("policy_makes_tensors", MakesTensors);
  nb::class_<ClientHolder>(module, "Client")
      .def_static("local", MakeLocal)
      .def_static("remote", MakeRemote)
      .def("compare", Compare, nb::arg(), nb::arg(), nb::arg().none())
      .def("compare_named", CompareNamed)
      .def("compare_plain", ComparePlain)
      .def("surely_passes", SurelyPasses)
      .def("single_surely_passes", SingleSurelyPasses, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("plain_surely_passes", PlainSurelyPasses)
      .def("keep_handles_open",
           [](const ClientHolder& self) { return KeptHandles{self.client->KeepHandlesOpen()}; });
  nb::class_<PlainCheck>(module, "PlainCheck")
      .def(nb::init<const nb::dict&, std::string_view, std::string_view>());
  nb::class_<KeptHandles>(module, "KeptHandles").def("close", &KeptHandles::Close);
}

}  // namespace tensorcmp::python
