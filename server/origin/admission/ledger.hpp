#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "origin/admission/claim.hpp"

namespace herdless::origin {

// How much of an origin each client and each family has been using, in bounded memory. Not thread-safe.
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
    // How long its requests have been keeping their slots, those that still do included.
    Duration hold(Time now) const;
    // A family has the same id on every node of a fleet.
    std::string id() const { return std::to_string(std::hash<std::string>()(route_ + name_)); }

   private:
    friend class Ledger;

    std::string name_;
    std::string route_;
    Time updated_at_;
    double load_ = 0;     // slots, on average over the last moments
    double seconds_ = 0;  // of slots, fading by half in a minute
    double shed_ = 0;     // likewise
    size_t running_ = 0;
    size_t queued_ = 0;
    Duration starts_{};  // the sum of when the running ones began, counted from `opened_at_`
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
    // If its own was new when it came.
    Account* new_sections = nullptr;
    Account* new_agents = nullptr;
    // If its client had no backlog: the section without the requests of those who had.
    Account* section_without_backlog = nullptr;

    std::array<Account*, 8> all() const {
      return {client, agent, section, family, route, new_sections, new_agents, section_without_backlog};
    }
  };

  struct Use {
    std::string name;
    std::string route;  // of a family
    double seconds = 0;
    double shed = 0;
    size_t running = 0;
    size_t queued = 0;
  };

  Accounts enqueue(const Claim& claim, Time now);
  void leave_queue(const Accounts& accounts, bool is_shed);
  void start(const Accounts& accounts, Time now);
  void finish(const Accounts& accounts, Time started_at, Time now);

  double greed(const Accounts& accounts, Time now);
  bool has_busy_client(const Accounts& accounts, Time now) const;
  // As greed(), by the places that they have in the queue.
  static double backlog(const Accounts& accounts);

  const std::unordered_map<size_t, Account>& families() const { return families_; }
  std::vector<Use> greediest_clients(size_t most, Time now) { return greediest(clients_, most, now); }
  // Paths that share nothing, not even their first segment, are also named as one.
  std::vector<Use> greediest_families(size_t most, Time now);
  size_t size() const {
    return clients_.size() + agents_.size() + sections_.size() + modest_sections_.size() + families_.size();
  }

 private:
  class Book : public std::unordered_map<size_t, Account> {
    friend class Ledger;
    size_t thin_out_at_ = 0;
  };

  Account& open(Book& book, size_t key, Time now);
  void thin_out(Book& book, Time now);
  void update(Account& account, Time now) const;
  double memory_seconds() const;
  double one_render() const { return mean_hold_ / memory_seconds(); }
  double load(Account& account, Time now) const;
  static double newness(const Account& account);
  std::vector<Use> greediest(Book& book, size_t most, Time now) const;

  Book clients_;
  Book agents_;
  Book sections_;
  Book modest_sections_;
  Book families_;
  Book routes_;
  // Of all that are new, or a crawler could be a newcomer with each request.
  Account new_sections_;
  Account new_agents_;
  double mean_hold_ = 0.1;
};

}  // namespace herdless::origin
