// What the commands declare their flags with.
#pragma once

#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "core/text.h"
#include "kernels/status.h"

namespace tensorcmp {

// The parsers are stricter than CLI11's own, which take "" as 0 and "010" as 8.
inline absl::StatusOr<double> ParseNumber(std::string_view text) {
  if (double value = 0; absl::SimpleAtod(text, &value)) return value;
  return Invalid(Quoted(text), " is not a number such as 0.001 or 1e-3");
}

template <class Integer>
absl::StatusOr<Integer> ParseWhole(std::string_view text) {
  if (Integer value = 0; absl::SimpleAtoi(text, &value) && value >= 0) return value;
  return Invalid(Quoted(text), " is not a whole number from 0 to ",
                 std::numeric_limits<Integer>::max());
}

inline absl::StatusOr<std::string> ParseText(std::string_view text) {
  if (text.empty()) return Invalid("it is empty");
  return std::string(text);
}

// Adds flags under one heading of the help.
class FlagGroup {
 public:
  FlagGroup(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  template <class Parse, class Store>
  CLI::Option* Value(const std::string& name, const std::string& form, const std::string& help,
                     Parse parse, Store store) {
    const auto on_value = [name, parse, store](const std::string& text) {
      const auto value = parse(text);
      if (!value.ok()) throw CLI::ValidationError(name, std::string(value.status().message()));
      store(*value);
    };
    return app_.add_option_function<std::string>(name, on_value, help)
        ->option_text(form)
        ->group(heading_);
  }

  CLI::Option* Switch(const std::string& name, const std::string& help,
                      const std::function<void()>& store) {
    return app_.add_flag_callback(name, store, help)->group(heading_);
  }

 private:
  CLI::App& app_;
  std::string heading_;
};

}  // namespace tensorcmp
