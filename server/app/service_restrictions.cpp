#include "app/service_thread.hpp"
#include "app/site_builder.hpp"
#include "observe/log.hpp"
#include "policy/request/key.hpp"

namespace herdless::app {

void Service::act_on_survey() {
  advice::Surveyor::Actions actions = surveyor_.take_actions();
  for (std::string& key : actions.keys_to_purge)
    storage_.purger.purge({cache::Purge::Scope::url, std::move(key)}, surroundings_.clock());
  if (actions.restrictions) admin_->loop.spawn(apply_restrictions(std::move(*actions.restrictions)));
}

// A reload may be under way. It has then replaced `config_` and posted its site to the workers already, so
// this site follows it.
Task<> Service::apply_restrictions(advice::Restrictions restrictions) {
  const advice::Restrictions before = std::exchange(restrictions_, std::move(restrictions));
  const config::Config restricted = advice::with_restrictions(config_, restrictions_);
  std::vector<cache::Purge> purges;
  std::vector<std::string> warnings;
  for (const advice::Restriction& each : restrictions_) {
    if (std::ranges::count(before, each) > 0) continue;
    const std::string key = policy::fragment_key_of(each.url);
    purges.push_back({cache::Purge::Scope::url, key});
    purges.push_back({cache::Purge::Scope::prefix, key + '?'});
    warnings.push_back(advice::describe(each, restricted));
  }
  const std::shared_ptr<const proxy::Site> next =
      build_site(restricted, metrics_, surroundings_.resolver, admin_->worker.site.get());
  co_await give_to_workers(next);
  // The new routes already hide the old copies here. The purge also takes them from the other nodes of a
  // fleet, and from the disk, where a restart would find them.
  storage_.purger.purge_each(std::move(purges), surroundings_.clock());
  for (const std::string& warning : warnings) observe::log_warning(warning);
}

}  // namespace herdless::app
