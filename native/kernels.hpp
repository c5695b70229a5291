// The entry points of the kernels, which are compiled once for each instruction set.
#pragma once

#include <string>
#include <vector>

#include "ballot.hpp"
#include "search.hpp"

namespace nearkin {

struct Kernels {
  const char* name;
  void (*search)(const Search&, Workers&);
  // The floor that admits exactly `keep` of more than `keep` candidates.
  Floor (*cut)(std::span<const Candidate>, std::size_t keep);
  Summary (*summarise)(Row);
  std::vector<Result> (*tally)(const Ballot&);
};

// The instruction sets that this CPU has, fastest first.
std::vector<std::string> instruction_sets();
void use_instruction_set(const std::string& name);
const Kernels& kernels();

}  // namespace nearkin
