#include "net/task.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <list>
#include <string>
#include <vector>

// Guards against the faults of g++ 12 that net/task.hpp describes.
namespace herdless::test {

struct NodeName {
  std::string url;
  std::string host;
  uint16_t port;
};

struct SlotRange {
  size_t first;
  size_t last;
  NodeName master;
};

// The fault depends on this exact shape, and shows only when it is compiled with -O2.
struct RangeFinder {
  Task<std::vector<SlotRange>> find(bool rotates);
  Task<std::vector<SlotRange>> ask(int& source);

  std::list<int> sources;
  std::vector<NodeName> seeds;
};

[[gnu::noinline]] Task<std::vector<SlotRange>> RangeFinder::find(bool rotates) {
  std::vector<SlotRange> ranges;
  if (sources.empty()) ranges.push_back({0, 16383, seeds.front()});
  for (size_t left = sources.size(); left > 0 && ranges.empty(); --left) {
    if (std::exchange(rotates, true)) sources.splice(sources.end(), sources, sources.begin());
    ranges = co_await ask(sources.front());
  }
  co_return ranges;
}

[[gnu::noinline]] Task<std::vector<SlotRange>> RangeFinder::ask(int&) {
  std::vector<SlotRange> ranges;
  ranges.push_back({0, 1, seeds.front()});
  co_return ranges;
}

TEST(Compiler, AVectorThatIsAwaitedInALoopAndReturnedIsWhole) {
  RangeFinder finder{{1}, {{"url", "host", 1}}};
  Task<std::vector<SlotRange>> task = finder.find(false);
  ASSERT_TRUE(task.start());
  const std::vector<SlotRange> ranges = task.await_resume();
  ASSERT_EQ(ranges.size(), 1U);
  EXPECT_EQ(ranges.front().master.host, "host");
}

namespace {

// Leaves out comments, spaces and the insides of literals.
std::string bare_code(std::string_view source) {
  std::string code;
  for (size_t at = 0; at < source.size(); ++at) {
    const char letter = source[at];
    const bool is_digit_separator = letter == '\'' && at > 0 && std::isalnum(source[at - 1]) != 0;
    if (source.substr(at, 2) == "//") {
      at = std::min(source.find('\n', at), source.size());
    } else if (letter == '"' || (letter == '\'' && !is_digit_separator)) {
      while (++at < source.size() && source[at] != letter && source[at] != '\n')
        at += source[at] == '\\' ? 1 : 0;
    } else if (letter != ' ' && letter != '\n') {
      code += letter;
    }
  }
  return code;
}

// `before` ends where a `co_await` begins, and `rest` runs from there to the next semicolon.
bool is_safe_await(std::string_view before, std::string_view rest) {
  const std::string_view statement = before.substr(before.find_last_of(";{}") + 1);
  const bool is_label = statement.ends_with(':') && statement.find('?') == std::string_view::npos;
  if (!statement.empty() && !is_label && !statement.ends_with('=') && !statement.ends_with(')') &&
      !statement.ends_with("else") && !statement.ends_with("co_return"))
    return false;
  int depth = 0;
  for (const char letter : rest) {
    depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    if (letter == '{' || depth < 0 || (depth == 0 && (letter == '?' || letter == '&' || letter == '|')))
      return false;
  }
  return true;
}

std::vector<std::string> unsafe_awaits(std::string_view source) {
  const std::string code = bare_code(source);
  std::vector<std::string> found;
  for (size_t at = code.find("co_await"); at != std::string::npos; at = code.find("co_await", at + 1)) {
    const std::string rest = code.substr(at, code.find(';', at) - at);
    if (!is_safe_await(std::string_view(code).substr(0, at), rest)) found.push_back(rest);
  }
  return found;
}

}  // namespace

TEST(Compiler, TheUnsafeFormsOfAwaitAreRecognised) {
  for (const char* code : {"if (co_await f()) g();", "while (!co_await f()) g();",
                           "if (x = co_await f()) g();", "x = a ? b : co_await f();",
                           "x = a && co_await f();", "co_await f({text});", "co_await f([text] { g(); });"})
    EXPECT_EQ(unsafe_awaits(code).size(), 1U) << code;
  for (const char* code : {"co_await f(a ? b : c);", "if (a) x = co_await f(\"{\");", "// if (co_await f())"})
    EXPECT_TRUE(unsafe_awaits(code).empty()) << code;
}

TEST(Compiler, TheServerUsesNoUnsafeFormOfAwait) {
  for (const auto& file : std::filesystem::recursive_directory_iterator(HERDLESS_SOURCE_DIR "/server")) {
    if (file.path().extension() != ".cpp" && file.path().extension() != ".hpp") continue;
    std::string source;
    std::getline(std::ifstream(file.path()), source, '\0');
    for (const std::string& form : unsafe_awaits(source)) ADD_FAILURE() << file.path() << ": " << form;
  }
}

}  // namespace herdless::test
