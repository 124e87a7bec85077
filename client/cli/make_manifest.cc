#include <iostream>

#include "client/cli/commands.h"
#include "client/formats/manifest.h"
#include "client/formats/readers.h"

namespace tensorcmp {

absl::StatusOr<ExitStatus> RunManifest(const ManifestCommand& command) {
  if (command.output && !IsManifest(*command.output)) {
    return Invalid("--output must end in ", kManifestExtension, ", by which a manifest is known");
  }
  const std::string path = command.output.value_or("-");
  TENSORCMP_ASSIGN_OR_RETURN(const Manifest manifest, MakeManifest(command.paths, command.hints));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text, ManifestText(manifest, path));
  const auto save = [&]() -> absl::Status {
    TENSORCMP_RETURN_IF_ERROR(MakeFolderOf(path));
    TENSORCMP_ASSIGN_OR_RETURN(OutputFile out, OutputFile::Replacing(path));
    TENSORCMP_RETURN_IF_ERROR(out.Append(text));
    return out.Commit();
  };
  TENSORCMP_RETURN_IF_ERROR(command.output ? Within(path, save()) : PrintText(text));
  for (const ManifestEntry& entry : manifest) {
    for (const std::string& note : entry.file.notes)
      std::cerr << "note: " << Printable(note) << '\n';
  }
  return kPassed;
}

}  // namespace tensorcmp
