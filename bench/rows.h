// Which races there are.
#pragma once

#include "bench/race.h"

namespace tensorcmp::bench {

struct Settings {
  int shrink = 0;      // Every size is divided by two to this power.
  std::string layers;  // A folder that holds bf16.safetensors and f32.safetensors, or none.

  int64_t Size(int64_t usual) const { return std::max<int64_t>(usual >> shrink, 1); }
};

// One backend, with the memory that it reads.
struct Path {
  std::string name;
  int usual_log2_size;
  std::shared_ptr<Backend> backend;
  // Puts a case where the backend is to read it.
  std::function<absl::StatusOr<Case>(const Case&)> place;
  // The fastest known way to read a placed case.
  std::function<absl::StatusOr<Contender>(const Case&)> limit;
  // The share of that which a pairing should reach on noise, or 0.
  std::function<double(const Pairing&)> target;
};

void AddNoise(const Path& path, const Pairing& pairing, int64_t size);
// Every pairing, kind of data and size.
void AddRows(const Path& path, const Settings& settings);

void AddCpuRows(const Settings& settings);
// It fails if there is no usable GPU.
absl::Status AddGpuRows(const Settings& settings);

}  // namespace tensorcmp::bench
