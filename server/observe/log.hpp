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

// For what clients or origins can cause without end: at most one line a second for each topic.
// The topics are a fixed set, such as the names of settings.
void log_warning(std::string_view topic, std::string_view message);

// Sends the lines elsewhere; an empty function restores standard error.
void redirect_log(std::function<void(std::string_view)> sink);

// While it lives, standard error is written by a thread of its own, so that nobody waits for a full pipe.
// Past 1,024 waiting lines, the oldest are lost.
class BackgroundLog {
 public:
  BackgroundLog();
  BackgroundLog(const BackgroundLog&) = delete;
  BackgroundLog& operator=(const BackgroundLog&) = delete;
  ~BackgroundLog();

 private:
  std::shared_ptr<void> thread_;
};

// Appends text as the inside of a JSON string, in ASCII. It cannot end the string or the line.
void append_escaped(std::string& out, std::string_view text);

}  // namespace herdless::observe
