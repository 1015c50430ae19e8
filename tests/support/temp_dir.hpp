#pragma once

#include <string>

namespace herdless::test {

// A folder that goes when the test ends.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  std::string path(const std::string& name) const { return root_ + '/' + name; }
  std::string write(const std::string& name, const std::string& text) const;  // gives the path
  std::string read(const std::string& name) const;

 private:
  std::string root_;
};

std::string read_file(const std::string& path);

}  // namespace herdless::test
