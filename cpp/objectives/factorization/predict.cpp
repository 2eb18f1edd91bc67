#include "objectives/factorization/predict.hpp"

#include "support/eigen_views.hpp"

namespace hamsi::factorization {

void predict(const Model& model, std::span<const Code> users, std::span<const Code> items,
             std::span<float> predictions, const Team& team) {
  constexpr Index kMinThreadedPairs = 4096;
  const Index count = std::ssize(predictions);
  const auto row = [&](const Side& side, Index code) {
    return view(side.factors + code * model.rank, {0, model.rank});
  };
  team.threaded_if(count >= kMinThreadedPairs).run_shares(count, [&](Range pairs) {
    for (Index pair = pairs.begin; pair < pairs.end; ++pair) {
      const Index user = users[pair];
      const Index item = items[pair];
      const bool known_user = Range{0, model.users.count}.contains(user);
      const bool known_item = Range{0, model.items.count}.contains(item);
      float prediction = model.mean;
      if (known_user) prediction += model.users.biases[user];
      if (known_item) prediction += model.items.biases[item];
      if (known_user && known_item)
        prediction += row(model.users, user).dot(row(model.items, item));
      predictions[pair] = prediction;
    }
  });
}

}  // namespace hamsi::factorization
