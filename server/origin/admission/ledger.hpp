#pragma once

#include <unordered_map>
#include <vector>

#include "origin/admission/slot_request.hpp"

namespace herdless::origin {

// Records how much of an origin each client and each family uses, in bounded memory. It is not thread-safe.
//
// A request counts towards its client, its user agent, its family and its section, which is the first segment
// of its path. Its greed is a sum over those, so whatever all requests have in common, such as one address,
// adds the same to each and decides nothing.
class Ledger {
 public:
  class Account {
   public:
    size_t running() const { return running_; }
    size_t queued() const { return queued_; }
    bool has_rendered() const { return renders_ > 0; }
    // Returns how long its requests hold a slot on average, counting those that are still running.
    Duration hold(Time now) const;
    // A family has the same id on every node of a fleet.
    std::string id() const { return std::to_string(std::hash<std::string>()(route_ + name_)); }

   private:
    friend class Ledger;

    std::string name_;
    std::string route_;
    Time updated_at_;
    double load_ = 0;     // The recent average of the slots that it holds.
    double seconds_ = 0;  // The time that it has held slots. It halves each minute.
    double shed_ = 0;     // Its requests that were shed. It halves each minute.
    size_t running_ = 0;
    size_t queued_ = 0;
    Duration starts_{};  // The sum of the running requests' start times, counted from `opened_at_`.
    Time opened_at_;
    Duration mean_hold_{};
    size_t renders_ = 0;
    size_t requests_ = 0;
  };

  // One request's accounts, which stay for as long as it is queued or running.
  struct Accounts {
    Account* client = nullptr;
    Account* agent = nullptr;
    Account* section = nullptr;
    Account* family = nullptr;
    Account* route = nullptr;
    // These are set if the request's section or user agent was new when it came.
    Account* new_sections = nullptr;
    Account* new_agents = nullptr;
    // This is set if its client had no backlog. It counts only such clients' requests to the section.
    Account* section_without_backlog = nullptr;

    template <typename Visit>
    void for_each(const Visit& visit) const {
      for (Account* account :
           {client, agent, section, family, route, new_sections, new_agents, section_without_backlog})
        if (account != nullptr) visit(*account);
    }
  };

  struct Use {
    std::string name;
    std::string route;  // Only a family has one.
    double seconds = 0;
    double shed = 0;
    size_t running = 0;
    size_t queued = 0;
    double share = 0;  // Its part of all the origin's recent render time, from 0 to 1.
  };

  Accounts enqueue(const SlotRequest& request, Time now);
  void leave_queue(const Accounts& accounts, bool is_shed);
  void start(const Accounts& accounts, Time now);
  void finish(const Accounts& accounts, Time started_at, Time now);

  double greed(const Accounts& accounts, Time now);
  bool has_busy_client(const Accounts& accounts, Time now) const;
  // This is like greed(), but counts queued requests in place of render time.
  static double backlog(const Accounts& accounts);

  const std::unordered_map<size_t, Account>& families() const { return families_; }
  std::vector<Use> greediest_clients(size_t most, Time now) { return greediest(clients_, most, now); }
  std::vector<Use> greediest_agents(size_t most, Time now) { return greediest(agents_, most, now); }
  // The list may also name, as one entry, all paths whose first segment is rarely seen.
  std::vector<Use> greediest_families(size_t most, Time now);

 private:
  struct Table : std::unordered_map<size_t, Account> {
    size_t thin_out_at = 0;
  };

  Account& open(Table& table, size_t key, Time now);
  void thin_out(Table& table, Time now);
  void update(Account& account, Time now) const;
  double memory_seconds() const;
  double one_render() const { return mean_hold_ / memory_seconds(); }
  double load(Account& account, Time now) const;
  static double newness(const Account& account);
  double share_of(double seconds, Time now);
  std::vector<Use> greediest(Table& table, size_t most, Time now);

  Table clients_;
  Table agents_;
  Table sections_;
  Table sections_without_backlog_;
  Table families_;
  Table routes_;
  // All new sections share one account, and so do all new agents. Otherwise a crawler could look new each
  // time.
  Account new_sections_;
  Account new_agents_;
  double mean_hold_ = 0.1;
};

}  // namespace herdless::origin
