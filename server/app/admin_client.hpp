#pragma once

#include "admin/json.hpp"
#include "origin/call.hpp"

namespace herdless::app {

// Talks to a running herdless for the command line.
class AdminClient {
 public:
  AdminClient(const net::Address& address, std::string token);

  // Runs the tasks side by side until all have ended. Rethrows the first exception.
  void run(std::vector<Task<>> tasks);
  // The reply's object, which has `error` if the request was refused. Throws if there is no reply.
  Task<admin::Json> post(std::string path, std::string body);

 private:
  Task<> run_one(Task<> task);

  net::Loop loop_;
  origin::Pool pool_{loop_};
  net::Limits limits_;
  origin::Settings settings_;
  origin::AddressBook book_;
  std::string authority_;
  std::string token_;
  size_t running_ = 0;
  std::exception_ptr error_;
};

}  // namespace herdless::app
