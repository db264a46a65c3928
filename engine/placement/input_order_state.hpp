#pragma once

#include <deque>

#include "solvers/backend/vectors.hpp"
#include "solvers/krylov/outcome.hpp"
#include "solvers/ordering/vector_shuffle.hpp"

namespace echelon {

// Stands between a renumbered solve and its checkpoints, which hold vectors in the input's order:
// a graph partition numbers rows differently on another rank count.
template <class T>
class InputOrderState final : public SolveObserver {
 public:
  // Without a shuffle it passes everything through. The arguments must outlive it.
  InputOrderState(Device& device, const Layout& home, const std::optional<VectorShuffle>& shuffle,
                  SolveObserver& keeper)
      : device_(device), home_(home), shuffle_(shuffle ? &*shuffle : nullptr), keeper_(keeper) {}

  Wish look(const SolvePosition& position, const std::function<SolveState()>& state) override {
    if (shuffle_ == nullptr) return keeper_.look(position, state);
    return keeper_.look(position, [&] { return in_input_order(state()); });
  }
  Wish before_setup(const SolvePosition& position,
                    const std::function<SolveState()>& state) override {
    if (shuffle_ == nullptr) return keeper_.before_setup(position, state);
    return keeper_.before_setup(position, [&] { return in_input_order(state()); });
  }
  void after_setup() override { keeper_.after_setup(); }
  std::int64_t next_look(std::int64_t iteration) const override {
    return keeper_.next_look(iteration);
  }

  SavedState in_solver_order(SavedState saved) const {
    if (shuffle_ == nullptr) return saved;
    saved.load = [this, load = std::move(saved.load)](const StateVectors& target) {
      const Vectors<T> stored(device_, home_, target.columns);
      const StateVectors source = named(target.name, stored);
      load(source);
      for (int c = 0; c < target.columns; ++c) {
        upload(shuffle_->forward(device_.comm(), download(source, c)), target, c);
      }
    };
    return saved;
  }

 private:
  SolveState in_input_order(SolveState state) {
    device_.synchronize();
    copies_.clear();
    for (StateVectors& vectors : state.vectors) {
      device_.comm().agree([&] { copies_.emplace_back(device_, home_, vectors.columns); });
      StateVectors copy = named(vectors.name, copies_.back());
      for (int c = 0; c < vectors.columns; ++c) {
        upload(shuffle_->backward(device_.comm(), download(vectors, c)), copy, c);
      }
      vectors = std::move(copy);
    }
    return state;
  }

  static StateVectors named(const std::string& name, const Vectors<T>& held) {
    return {name,
            &held.layout(),
            held.columns(),
            sizeof(T),
            reinterpret_cast<std::byte*>(held.view().data),
            held.view().stride * sizeof(T)};
  }
  HostVectors<T> download(const StateVectors& from, int column) const {
    if (from.entry_bytes != sizeof(T)) throw std::logic_error("a state vector has another type");
    HostVectors<T> values(*from.layout);
    if (values.rows() > 0) {
      device_.download(values.values.data(), from.data + column * from.stride_bytes,
                       values.rows() * sizeof(T));
    }
    return values;
  }
  void upload(const HostVectors<T>& values, const StateVectors& to, int column) const {
    if (values.rows() == 0) return;
    device_.upload(to.data + column * to.stride_bytes, values.values.data(),
                   values.rows() * sizeof(T));
  }

  Device& device_;
  const Layout& home_;
  const VectorShuffle* shuffle_;
  SolveObserver& keeper_;
  std::deque<Vectors<T>> copies_;  // which a checkpoint under way may still read
};

}  // namespace echelon
