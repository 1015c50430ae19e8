#pragma once

#include <sys/types.h>

#include "support/temp_dir.hpp"
#include "support/wire.hpp"

namespace herdless::test {

// A child process whose output goes to files. It is killed if it outlives the test.
class Process {
 public:
  explicit Process(const Lines& arguments);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int wait();  // the exit code, or minus the signal
  void signal(int number) const;
  pid_t pid() const { return pid_; }
  std::string output() const { return dir_.read("stdout"); }
  std::string errors() const { return dir_.read("stderr"); }
  // Waits for a line of standard error to hold `label`, and reads the address after it.
  net::Address announced(const std::string& label = "listening on http://") const;

 private:
  TempDir dir_;
  pid_t pid_ = 0;
};

}  // namespace herdless::test
