#include "bench/prepare_kernels.h"

namespace tensorcmp::bench {
namespace {

constexpr int kBlockThreads = 128;
constexpr int kWordsPerThread = 256;

unsigned BlocksFor(int64_t threads) {
  return static_cast<unsigned>((threads + kBlockThreads - 1) / kBlockThreads);
}

__device__ int64_t ThreadIndex() { return int64_t{blockIdx.x} * kBlockThreads + threadIdx.x; }

__global__ void Fill(const __grid_constant__ Recipe recipe) {
  if (ThreadIndex() < recipe.count) WriteElement(recipe, ThreadIndex());
}

__global__ void __launch_bounds__(kBlockThreads)
    Reference(const ReferencePair* pairs, const ReferencePiece* pieces, int64_t piece_count,
              Partial* partials) {
  const int64_t i = ThreadIndex();
  if (i < piece_count) partials[i] = ComparePiece(pairs, pieces[i]);
}

__global__ void AddWords(const uint32_t* words, int64_t count, uint32_t* sum) {
  const int64_t threads = int64_t{gridDim.x} * kBlockThreads;
  uint32_t own = 0;
  for (int64_t i = ThreadIndex(); i < count; i += threads) own += words[i];
  atomicAdd(sum, own);
}

}  // namespace

cudaError_t LaunchFill(const Recipe& recipe) {
  Fill<<<BlocksFor(recipe.count), kBlockThreads>>>(recipe);
  return cudaGetLastError();
}

cudaError_t LaunchReference(const ReferencePair* pairs, const ReferencePiece* pieces,
                            int64_t piece_count, Partial* partials) {
  Reference<<<BlocksFor(piece_count), kBlockThreads>>>(pairs, pieces, piece_count, partials);
  return cudaGetLastError();
}

cudaError_t LaunchAddWords(const uint32_t* words, int64_t count, uint32_t* sum) {
  AddWords<<<BlocksFor(count / kWordsPerThread + 1), kBlockThreads>>>(words, count, sum);
  return cudaGetLastError();
}

}  // namespace tensorcmp::bench
