#pragma once

#include "engine/settings/names.hpp"
#include "options/settings/case.hpp"

// The words for the choices that only a case has.
namespace echelon {

inline constexpr auto vector_names = std::to_array<Named<NamedVector>>({
    {"ones", NamedVector::ones},
    {"zeros", NamedVector::zeros},
    {"pattern", NamedVector::pattern},
    {"manufactured", NamedVector::manufactured},
    {"previous", NamedVector::previous},
});
inline constexpr auto restart_names = std::to_array<Named<Restart>>({
    {"auto", Restart::automatic},
    {"never", Restart::never},
    {"required", Restart::required},
});

}  // namespace echelon
