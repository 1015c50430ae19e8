#pragma once

#include "advice/evidence.hpp"
#include "advice/prediction.hpp"
#include "config/config.hpp"

namespace herdless::advice {

struct Finding {
  enum class Level {
    warning,  // the running configuration may be showing one visitor's page to another
    change,   // it is in the advised file
    unsure,   // it is not, unless the operator accepts it
    note,
  };

  Level level;
  std::string kind;  // cookie, header, parameter, pages, app, origin or setting
  std::string name;
  std::string text;
  size_t samples = 0;
  std::string risk = {};  // of accepting it; empty where there is nothing to accept
  bool is_accepted = false;

  std::string id() const { return kind + ':' + name; }
};

struct Wishes {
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

// The running configuration in `mode: cache`, with what the samples call for.
Advice advise(const Survey& survey, const config::Config& running, const Wishes& wishes);

// What a page goes by that this route does not keep apart. Empty if there is nothing.
std::string why_it_looks_personal(const PageEvidence& page, const Evidence& evidence,
                                  const policy::Route& route);

// Of pages that the running configuration shares, and that look personal.
std::vector<Finding> warnings_for(const Evidence& evidence, const config::Config& running);

}  // namespace herdless::advice
