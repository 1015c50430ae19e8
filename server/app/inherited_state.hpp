#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace herdless::app {

// The sockets that one process passes to the next in an upgrade.
class InheritedState {
 public:
  // Empty unless this process was started by another's upgrade. Call it before any thread starts.
  static InheritedState of_this_process();

  // Starts the command with these sockets, and returns its process id. Throws if it cannot.
  pid_t start_process(char* const* command) const;

  // Returns all sockets of that name. The process that first listened there made one for each worker.
  std::vector<int> take_listeners(std::string_view name);
  void close_other_listeners();

  int link = -1;                                       // to the other process
  std::vector<std::pair<std::string, int>> listeners;  // each with a name without spaces
};

}  // namespace herdless::app
