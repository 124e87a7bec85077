#include "client/formats/gguf_names.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "client/lib/rearrange.h"

namespace tensorcmp {
namespace {

enum class Moved : uint8_t { kNothing, kQueryRows, kKeyRows, kTransposed };

struct Module {
  std::string_view gguf, original;
  Moved moved = Moved::kNothing;
};

constexpr auto kLlamaModules = std::to_array<Module>({
    {"token_embd", "embed_tokens"},
    {"output_norm", "norm"},
    {"output", "lm_head"},
    {"attn_norm", "input_layernorm"},
    {"attn_q", "self_attn.q_proj", Moved::kQueryRows},
    {"attn_k", "self_attn.k_proj", Moved::kKeyRows},
    {"attn_v", "self_attn.v_proj"},
    {"attn_q_norm", "self_attn.q_norm"},
    {"attn_k_norm", "self_attn.k_norm"},
    {"attn_output", "self_attn.o_proj"},
    {"ffn_norm", "post_attention_layernorm"},
    {"ffn_gate", "mlp.gate_proj"},
    {"ffn_up", "mlp.up_proj"},
    {"ffn_down", "mlp.down_proj"},
});

constexpr auto kGpt2Modules = std::to_array<Module>({
    {"token_embd", "wte"},
    {"position_embd", "wpe"},
    {"output_norm", "ln_f"},
    {"output", "lm_head"},
    {"attn_norm", "ln_1"},
    {"attn_qkv", "attn.c_attn", Moved::kTransposed},
    {"attn_output", "attn.c_proj", Moved::kTransposed},
    {"ffn_norm", "ln_2"},
    {"ffn_up", "mlp.c_fc", Moved::kTransposed},
    {"ffn_down", "mlp.c_proj", Moved::kTransposed},
});

struct Architecture {
  std::string_view name, base, layers;
  std::span<const Module> modules;
  bool interleaves_heads = false;
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {"llama", "model.", "layers.", kLlamaModules, true},
    {"qwen2", "model.", "layers.", kLlamaModules},
    {"qwen3", "model.", "layers.", kLlamaModules},
    {"gpt2", "transformer.", "h.", kGpt2Modules},
});

// The converter puts the two rows that a rotary embedding turns together side by side.
absl::StatusOr<Tensor> SeparateHalves(int64_t heads, const Tensor& tensor) {
  const int64_t rows = tensor.shape.empty() ? 0 : tensor.shape[0];
  if (heads <= 0 || rows < heads || rows % (2 * heads) != 0) {
    return Invalid("its ", rows, " rows are not those of the file's ", heads, " heads");
  }
  TENSORCMP_ASSIGN_OR_RETURN(const Tensor pairs, Reshape(tensor, {heads, rows / heads / 2, 2,
                                                                  CountOf(tensor.shape) / rows}));
  TENSORCMP_ASSIGN_OR_RETURN(const Tensor halves, Permute(pairs, {0, 2, 1, 3}));
  return Reshape(halves, tensor.shape);
}

}  // namespace

std::shared_ptr<const Alias> HuggingFaceAlias(const GgufModel& model, std::string_view name) {
  const auto* architecture =
      std::ranges::find(kArchitectures, model.architecture, &Architecture::name);
  // A name is MODULE.weight, or blk.LAYER.MODULE.weight.
  const std::vector<std::string_view> words = absl::StrSplit(name, '.');
  const bool is_in_layer = words.size() == 4 && words[0] == "blk";
  if (architecture == kArchitectures.end() || (words.size() != 2 && !is_in_layer)) return nullptr;
  const auto module =
      std::ranges::find(architecture->modules, words[words.size() - 2], &Module::gguf);
  if (module == architecture->modules.end()) return nullptr;

  const std::string own =
      absl::StrCat(is_in_layer ? absl::StrCat(architecture->layers, words[1], ".") : "",
                   module->original, ".", words.back());
  Alias alias{{absl::StrCat(architecture->base, own), own}};
  if (module->moved == Moved::kTransposed && words.back() == "weight") {
    alias.restore = [](const Tensor& tensor) { return Permute(tensor, {1, 0}); };
  } else if (module->moved != Moved::kNothing && architecture->interleaves_heads) {
    alias.restore = std::bind_front(
        SeparateHalves, module->moved == Moved::kKeyRows ? model.key_heads : model.query_heads);
  }
  return std::make_shared<Alias>(std::move(alias));
}

}  // namespace tensorcmp
