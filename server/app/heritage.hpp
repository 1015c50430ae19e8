#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace herdless::app {

// The sockets that one process passes to the next in an upgrade.
class Heritage {
 public:
  // Empty unless this process was started by another's upgrade. Call it before any thread starts.
  static Heritage of_this_process();

  // Starts the command with them, and gives its process. Throws if it cannot.
  pid_t bequeath(char* const* command) const;

  // -1 if there is none of that name.
  int take_listener(std::string_view name);
  void close_other_listeners();

  int link = -1;                                       // to the other process
  std::vector<std::pair<std::string, int>> listeners;  // each with a name without spaces
};

}  // namespace herdless::app
