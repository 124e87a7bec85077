// Which races there are.
#pragma once

#include "bench/race.h"

namespace tensorcmp::bench {

struct Settings {
  int shrink = 0;      // Every size is divided by two to this power.
  std::string layers;  // A folder that holds bf16.safetensors and f32.safetensors, or none.
  std::string server;  // The address of a server with the CUDA backend, or none.

  int64_t Size(int64_t usual) const { return std::max<int64_t>(usual >> shrink, 1); }
};

// One client, with the memory that it reads.
struct Path {
  std::string name;
  int usual_log2_size;
  std::shared_ptr<Client> client;
  const Preparer* preparer;
  // The fastest known way to read a case.
  std::function<absl::StatusOr<Contender>(const Case&)> limit;
  // The shares of that which a pairing should reach on noise.
  std::function<Targets(const Pairing&)> targets;
  // Moves a case from where it was prepared to where the client is to read it.
  std::function<absl::StatusOr<Case>(const Case&)> place = [](const Case& c) { return c; };

  // Prepares a case and places it.
  absl::StatusOr<Case> Make(const Pairing& pairing, Errors errors, int64_t elements,
                            int64_t tensors = 1) const;
};

void AddNoise(const Path& path, const Pairing& pairing, int64_t size);
void AddSmallTensors(const Path& path, const Settings& settings);
// Every pairing, kind of data and size.
void AddRows(const Path& path, const Settings& settings);

void AddCpuRows(const Settings& settings);
// It fails if there is no usable GPU.
absl::Status AddGpuRows(const Settings& settings);

}  // namespace tensorcmp::bench
