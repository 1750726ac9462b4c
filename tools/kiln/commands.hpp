// The inspector's commands, one to a source file. Each prints to stdout, and throws on failure.
#pragma once

#include <string>
#include <vector>

#include "library_calls.hpp"

namespace kiln::inspector {

void show_devices(bool as_json);

struct DumpOptions {
  LibraryCall subject;  // or a .kir file, in place of the call's name
  std::string target;
  std::string format = "ir";
  std::string after;
  std::string diff;
  bool with_source = false;
  int kernel = 0;  // counted from 1; 0 for all
  bool as_json = false;
};
void dump(const DumpOptions& options);

struct VerifyOptions {
  std::vector<std::string> files;
  std::string target;
  bool as_json = false;
};
/// Whether every file passed.
bool verify(const VerifyOptions& options);

struct RunOptions {
  std::string file;
  std::vector<std::string> arguments;
  std::vector<std::string> outputs;  // "INDEX=FILE"
  std::string groups;
  std::string threads;
  std::string device;
};
void run(const RunOptions& options);

struct TuneOptions {
  LibraryCall call;
  std::string device;
  bool keeps_nothing = false;
  bool as_json = false;
};
void tune(const TuneOptions& options);

struct CacheOptions {
  std::string bundle;
  i64 bytes = 0;
  bool as_json = false;
};
void list_cache(const CacheOptions& options);
void prune_cache(const CacheOptions& options);
void export_cache(const CacheOptions& options);
void import_cache(const CacheOptions& options);

}  // namespace kiln::inspector
