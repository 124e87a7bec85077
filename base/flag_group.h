// Adds flags to CLI11's parser.
#pragma once

#include <CLI/CLI.hpp>

#include "base/flag.h"

namespace tensorcmp {

// Lists the flags under one heading of the help. An empty heading hides them.
inline void AddFlags(CLI::App& app, const std::string& heading, const std::vector<Flag>& flags) {
  for (const Flag& flag : flags) {
    const std::string name = "--" + flag.name;
    const auto store = [flag, name](const std::vector<std::string>& values) {
      if (flag.kind == Flag::kValue && values.size() > 1) {
        throw CLI::ValidationError(name + " is given more than once");
      }
      for (const std::string& value : values) {
        const absl::Status status = flag.store(value);
        if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
      }
      return true;
    };
    CLI::Option* option = app.add_option(name, store, flag.help)->take_all()->group(heading);
    flag.kind == Flag::kSwitch ? option->expected(0) : option->option_text(flag.form);
  }
}

}  // namespace tensorcmp
