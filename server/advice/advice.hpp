#pragma once

#include "advice/evidence.hpp"
#include "advice/prediction.hpp"
#include "config/config.hpp"

namespace herdless::advice {

struct Finding {
  enum class Level {
    warning,  // the running configuration may be showing one visitor's page to another
    change,   // it is in the advised file
    unsure,   // it is in the file only if the operator accepts it
    note,
  };

  Level level;
  std::string kind;  // cookie, header, parameter, pages, force, purge, app, origin or setting
  std::string name;
  std::string text;
  size_t samples = 0;
  std::string risk = {};  // of accepting it; empty where there is nothing to accept
  bool is_accepted = false;

  std::string id() const { return kind + ':' + name; }
};

struct Options {
  std::set<std::string, std::less<>> accepted;  // ids
  bool may_use_preset = true;
};

struct Advice {
  std::string config;
  Prediction prediction;
  double requests = 0;
  size_t renders = 0;
  Duration period{};
  std::vector<Finding> findings;
};

// Returns the running configuration in `mode: cache`, with the changes that the samples suggest.
Advice advise(const Survey& survey, const config::Config& running, const Options& options);

// Says what the page depends on that this route does not keep apart. The result is empty if there is nothing.
std::string why_it_looks_personal(const PageEvidence& page, const Evidence& evidence,
                                  const policy::Route& route);

// Returns warnings about pages that the running configuration shares although they look personal.
std::vector<Finding> warnings_for(const Evidence& evidence, const config::Config& running);

}  // namespace herdless::advice
