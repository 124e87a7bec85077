#include "client/formats/companions.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/str_split.h"
#include "client/formats/content.h"
#include "client/report/signature.h"

namespace tensorcmp {
namespace {

// `patterns` are shell patterns with spaces between them.
bool MatchesAny(std::string_view patterns, const std::string& name) {
  const std::vector<std::string> each = absl::StrSplit(patterns, ' ');
  return std::ranges::any_of(each, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  });
}

}  // namespace

bool IsCompanionFolder(const std::string& name) {
  return MatchesAny(
      ".git .hg .svn .cache .venv .idea .vscode .ipynb_checkpoints .*_cache __pycache__ __MACOSX",
      name);
}

bool IsCompanionFile(const std::string& name) {
  return MatchesAny(
      // Documents and code.
      "readme readme.* license license.* licence licence.* copying notice notice.txt *.md *.rst "
      "*.py *.sh requirements.txt "
      // Configuration.
      "*config.json *config.yaml *config.yml *config.toml hparams.yaml params.json *.manifest.json "
      // Tokenizers.
      "tokenizer.json tokenizer.model vocab.json vocab.txt merges.txt special_tokens_map.json "
      "added_tokens.json chat_template.* spiece.model sentencepiece*.model *.tiktoken "
      // Systems and tools leave these behind. The last pattern is for our own unfinished files.
      ".git* .keep .DS_Store thumbs.db desktop.ini .*.swp .nfs* .tensorcmp-*",
      name);
}

bool IsSavedReport(const std::string& path) {
  const absl::StatusOr<Content> content = Content::OfFile(path);
  if (!content.ok()) return false;
  const int64_t size = std::min(content->size(), kReportSignatureBytes);
  return LooksLikeReport(content->ReadText(0, size).value_or(""));
}

}  // namespace tensorcmp
