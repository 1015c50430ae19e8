#include <malloc.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "app/remote_commands.hpp"
#include "app/run.hpp"
#include "config/describe/explain.hpp"
#include "config/presets/presets.hpp"
#include "config/settings/units.hpp"
#include "http/text/hash.hpp"

namespace {

using namespace herdless::app;
namespace config = herdless::config;

constexpr int exit_failure = 1;
constexpr int exit_usage = 2;

config::Config with_warnings_shown(config::Config config) {
  for (const std::string& warning : config.warnings) std::cerr << "warning: " << warning << '\n';
  return config;
}

std::string preset_names() {
  std::string names;
  for (const auto& [name, text] : config::presets()) herdless::append(names, names.empty() ? "" : ", ", name);
  return names;
}

config::Config config_to_explain(const std::string& file, const std::string& preset) {
  if (!file.empty()) return config::load_config(file);
  if (preset.empty()) throw std::invalid_argument("give --config FILE or --preset NAME");
  return config::config_from_flags(
      {{"--origin", "origin", "http://the-app"}, {"--preset", "preset", preset}});
}

AdminTarget admin_target(const std::string& file, const std::string& address) {
  config::AdminSettings settings = file.empty() ? config::defaults().admin : config::load_config(file).admin;
  if (!address.empty())
    settings.listen =
        config::parse_listen_address(address.starts_with("http://") ? address.substr(7) : address);
  if (!settings.listen)
    throw std::invalid_argument(
        "no admin listener to talk to; give --admin with an address such as 127.0.0.1:9901");
  const char* token = std::getenv("HERDLESS_TOKEN");
  return {*settings.listen, settings.token.empty() && token != nullptr ? token : settings.token};
}

int run_command(int argc, char** argv) {
  CLI::App cli("A caching reverse proxy that ends cache stampedes.", "herdless");
  cli.set_version_flag("--version", "herdless " HERDLESS_VERSION);
  cli.require_subcommand(0, 1);

  std::string file;
  const auto add_config = [&](CLI::App& command) {
    return command.add_option("-c,--config", file, "The YAML file")->type_name("FILE");
  };
  CLI::Option* config_option = add_config(cli);

  std::vector<config::Flag> flags;
  const auto add_flag = [&](const char* name, const char* path, const char* type, std::string help) {
    if (const std::string initial = config::default_of(path); !initial.empty()) help += " (" + initial + ")";
    const auto remember = [=, &flags](const std::string& value) { flags.push_back({name, path, value}); };
    return cli.add_option_function<std::string>(name, remember, help)
        ->type_name(type)
        ->excludes(config_option);
  };
  CLI::Option* origin = add_flag("--origin", "origin", "URL", "Run without a file, in front of this app");
  add_flag("--preset", "preset", "NAME", "Built-in settings for " + preset_names());
  add_flag("--listen", "listen", "ADDR", "Where clients connect");
  add_flag("--admin", "admin.listen", "ADDR", "The admin listener, or off");
  add_flag("--ttl", "defaults.ttl", "TIME", "How long a page is fresh; without it, as the origin says");
  add_flag("--beta", "defaults.beta", "NUMBER",
           "How early XFetch refreshes: 0 is never, and auto by each page's traffic");
  const auto observe = [&flags] { flags.push_back({"--observe", "mode", "observe"}); };
  cli.add_flag_callback("--observe", observe, "Pass everything on, and measure what caching would do")
      ->excludes(config_option);
  add_flag("--stale-while-revalidate", "defaults.stale_while_revalidate", "TIME",
           "How long an expired page is served while it refreshes");

  CLI::App* check = cli.add_subcommand("check", "Validate a file; exit 0 or 2");
  add_config(*check)->required();
  check->callback([&] {
    config::check_output_files(with_warnings_shown(config::load_config(file)));
    std::cout << file << ": ok\n";
  });

  std::string url = "/";
  std::string preset;
  std::vector<std::string> headers;
  CLI::App* explain_url =
      cli.add_subcommand("explain", "Say whether a URL would be cached, and under which settings");
  explain_url->add_option("--preset", preset, "In place of a file")
      ->type_name("NAME")
      ->excludes(add_config(*explain_url));
  explain_url->add_option("URL", url, "The public URL (/)");
  explain_url->add_option("-H,--header", headers, "A request header, as 'Name: value'")
      ->allow_extra_args(false);
  bool lists_all = false;
  explain_url->add_flag("--all", lists_all,
                        "Also show the defaults, the built-in lists and the whole preset");
  explain_url->callback([&] {
    std::cout << config::explain(config_to_explain(file, preset), url, headers,
                                 lists_all ? config::Listing::all : config::Listing::changes);
  });

  std::string admin;
  const auto add_remote = [&](const std::string& name, const std::string& help) {
    CLI::App* command = cli.add_subcommand(name, help);
    add_config(*command)->description("Take the admin address and token from this file");
    command->add_option("--admin", admin, "The admin listener (" + config::default_of("admin.listen") + ")")
        ->type_name("ADDR");
    return command->footer("Without --config, the token is read from HERDLESS_TOKEN.");
  };

  std::string purged;
  bool soft = false;
  CLI::App* purge = add_remote("purge", "Remove pages from a running herdless");
  purge->add_flag("--soft", soft, "Expire them, and serve them stale while they refresh");
  CLI::Option_group* scope = purge->add_option_group("What to purge");
  scope->require_option(1);
  scope->add_option("--url", purged, "One URL, with all its variants");
  scope->add_option("--prefix", purged, "Every URL that starts with this one");
  scope->add_option("--tag", purged, "Pages with this tag in Surrogate-Key, xkey or the like");
  scope->add_flag("--all")->description("Everything")->disable_flag_override();
  purge->callback([&] {
    const auto given = scope->get_options([](const CLI::Option* option) { return option->count() > 0; });
    purge_command(admin_target(file, admin), given.front()->get_single_name(), purged, soft);
  });

  WarmSources sources;
  size_t at_once = 8;
  CLI::App* warm = add_remote("warm", "Have a running herdless fetch pages");
  warm->add_option("URL", sources.urls, "Public URLs");
  warm->add_option("--sitemap", sources.sitemap, "A sitemap or a sitemap index")->type_name("URL");
  warm->add_option("--file", sources.file, "One URL to a line; - is standard input")->type_name("FILE");
  warm->add_option("--parallel", at_once, "Pages at once (8)")->check(CLI::Range(1, 256));
  warm->callback([&] { warm_command(admin_target(file, admin), sources, at_once); });

  AdviceOptions options;
  CLI::App* advise =
      add_remote("advise", "Print a whole configuration, from what a running herdless has measured");
  advise->add_option("--accept", options.accepted, "Also make a change that it is unsure of")
      ->type_name("ID");
  advise->add_flag("--no-preset", options.has_no_preset,
                   "Go by the samples alone, even for an app that has a preset");
  advise->callback([&] { advise_command(admin_target(file, admin), options); });

  std::string pattern = "*";
  CLI::App* trace =
      add_remote("trace", "Follow requests live: both sides' heads, each decision and its timing");
  trace->add_option("--url", pattern, "A URL or a path, in which * matches anything (all)")
      ->type_name("PATTERN");
  trace->callback([&] { trace_command(admin_target(file, admin), pattern); });

  // This runs before a subcommand's callback. These flags configure a server, and a subcommand would silently
  // ignore them.
  cli.parse_complete_callback([&] {
    for (const config::Flag& flag : cli.get_subcommands().empty() ? std::vector<config::Flag>() : flags) {
      if (flag.name != "--admin" || !(*purge || *warm || *advise || *trace))
        throw std::invalid_argument(flag.name + " does not go with " +
                                    cli.get_subcommands().front()->get_name());
      if (!admin.empty() && admin != flag.value) throw std::invalid_argument("--admin is given twice");
      admin = flag.value;
    }
  });
  try {
    cli.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return cli.exit(error) == 0 ? 0 : exit_usage;
  }

  if (!cli.get_subcommands().empty()) return 0;
  if (!*config_option && !*origin)
    throw std::invalid_argument("give --config FILE or --origin URL; see --help");
  run(with_warnings_shown(*origin ? config::config_from_flags(flags) : config::load_config(file)), argv);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  // By default glibc raises both limits once a large block has been freed. Every thread's heap then keeps
  // megabytes at its top, which malloc_trim() does not return. A read from the disk is below the first limit.
  mallopt(M_MMAP_THRESHOLD, 288 << 10U);
  mallopt(M_TRIM_THRESHOLD, 512 << 10U);
  try {
    herdless::http::choose_hash_key();
    return run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "herdless: " << error.what() << '\n';
    const bool is_usage = dynamic_cast<const config::ConfigError*>(&error) != nullptr ||
                          dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
    return is_usage ? exit_usage : exit_failure;
  }
}
