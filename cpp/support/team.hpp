#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "support/function_ref.hpp"
#include "support/peers.hpp"
#include "support/range.hpp"

namespace hamsi {

// The core's only door to threads. Work is cut into `parts` however many threads really run, and
// partial results are added in the order of the parts, so the thread count never changes a bit.
// Inside a part, denormal numbers count as zero. Its own sums stay within the process.
class Team {
 public:
  static constexpr int kMaxParts = 1024;

  Team(int parts, int threads, std::shared_ptr<const Peers> peers = nullptr);

  [[nodiscard]] int parts() const { return parts_; }

  // The processes that work on the same fit, each with a team of its own.
  [[nodiscard]] const Peers& peers() const;
  [[nodiscard]] Team among(std::shared_ptr<const Peers> peers) const {
    return {parts_, threads_, std::move(peers)};
  }

  // The same parts on the calling thread alone, unless the work is worth waking the others.
  [[nodiscard]] Team threaded_if(bool worthwhile) const {
    return {parts_, worthwhile ? threads_ : 1, peers_};
  }

  [[nodiscard]] Team limited_to(Index parts) const {
    return {static_cast<int>(std::clamp<Index>(parts, 1, parts_)), threads_, peers_};
  }

  // Calls body(round, part) for every pair. A round starts when the one before it has ended.
  void run_rounds(Index rounds, FunctionRef<void(Index, int)> body) const;

  // Calls body(part) for every part.
  template <class Body>
  void run(const Body& body) const {
    run_rounds(1, [&](Index, int part) { body(part); });
  }

  // Calls body(range) for each part's share of [0, total).
  template <class Body>
  void run_shares(Index total, const Body& body) const {
    run([&](int part) { body(share(total, part, parts_)); });
  }

  // The sum of body(round, part) over all pairs. Every sum across threads passes through here.
  template <class Sum, class Body>
  [[nodiscard]] Sum sum_rounds(Index rounds, Sum zero, const Body& body) const {
    std::vector<Sum> partial(parts_, zero);
    run_rounds(rounds, [&](Index round, int part) { partial[part] += body(round, part); });
    for (const Sum& term : partial) zero += term;
    return zero;
  }

  template <class Sum, class Body>
  [[nodiscard]] Sum sum(Sum zero, const Body& body) const {
    return sum_rounds(1, std::move(zero), [&](Index, int part) { return body(part); });
  }

  template <class Sum, class Body>
  [[nodiscard]] Sum sum_shares(Index total, Sum zero, const Body& body) const {
    return sum(std::move(zero), [&](int part) { return body(share(total, part, parts_)); });
  }

 private:
  int parts_;
  int threads_;
  std::shared_ptr<const Peers> peers_;
};

}  // namespace hamsi
