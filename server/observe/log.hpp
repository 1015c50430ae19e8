#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace herdless::observe {

// The operator's log: one line for each message, on standard error.
void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

// For warnings that clients or origins can cause without limit. It writes at most one line a second for each
// topic. The topics must be a fixed set, such as the names of settings.
void log_warning(std::string_view topic, std::string_view message);

// Sends the lines elsewhere; an empty function restores standard error.
void redirect_log(std::function<void(std::string_view)> sink);

// While this object lives, a separate thread writes to standard error, so that nobody waits for a full pipe.
// At most 256 KiB of lines wait for it, and further ones are dropped.
class BackgroundLog {
 public:
  BackgroundLog();
  BackgroundLog(const BackgroundLog&) = delete;
  BackgroundLog& operator=(const BackgroundLog&) = delete;
  ~BackgroundLog();

 private:
  std::shared_ptr<class LogWriter> writer_;
};

// Appends text as the inside of a JSON string, in ASCII. It cannot end the string or the line.
void append_escaped(std::string& out, std::string_view text);

}  // namespace herdless::observe
