#include "support/team.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <exception>

#include "support/denormals.hpp"
#include "support/require.hpp"

namespace hamsi {
namespace {

// A forked child inherits libgomp's record of its workers but not the workers, and would wait for
// them forever. Dismissing them first lets parent and child each start new ones.
// LLVM's runtime needs the hard pause, since scikit-learn turns its own fork handler off.
void dismiss_workers() { omp_pause_resource_all(omp_pause_hard); }
[[maybe_unused]] const int fork_handler = pthread_atfork(dismiss_workers, nullptr, nullptr);

}  // namespace

Team::Team(int parts, int threads, std::shared_ptr<const Peers> peers)
    : parts_(parts), threads_(std::min(parts, threads)), peers_(std::move(peers)) {
  require(threads >= 1 && parts >= 1 && parts <= kMaxParts, "a team has 1 to 1024 parts");
}

const Peers& Team::peers() const {
  static const Peers alone;
  return peers_ ? *peers_ : alone;
}

void Team::run_rounds(Index rounds, FunctionRef<void(Index, int)> body) const {
  if (threads_ == 1) {
    const FlushDenormals flush;
    for (Index round = 0; round < rounds; ++round) {
      for (int part = 0; part < parts_; ++part) body(round, part);
    }
    return;
  }
  std::exception_ptr failure;
#pragma omp parallel num_threads(threads_) default(none) shared(rounds, body, failure)
  {
    const FlushDenormals flush;
    for (Index round = 0; round < rounds; ++round) {
      if (round > 0) {
#pragma omp barrier
      }
#pragma omp for schedule(static) nowait
      for (int part = 0; part < parts_; ++part) {
        try {
          body(round, part);
        } catch (...) {  // An exception that left the region would end the process.
#pragma omp critical
          failure = std::current_exception();
        }
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace hamsi
