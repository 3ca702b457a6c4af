// Hides what a model does not show, and leaves alone what the user has hidden.
import batch;

public struct Visibility {
  // The scene's.
  public RWStructuredBuffer<uint8_t> visible;
  // For each instance and then each world, whether the renderer cleared its byte of `visible`.
  public RWStructuredBuffer<uint8_t> cleared;
  // For each label, whether it has been shown with an alpha under 1.
  public RWStructuredBuffer<uint8_t> translucent;

  // An alpha of 0 hides. The writes are in an order that lets a call which a fault cut short be
  // repeated.
  public void Set(Worlds worlds, uint world, uint instance, uint label, float alpha) {
    if (alpha > 0 && alpha < 1) translucent[label] = 1;
    let is_shown = alpha != 0;
    let place = worlds.Place(visible, world, instance);
    let flag = instance * worlds.count + world;
    if (is_shown && cleared[flag] != 0) {
      visible[place] = 1;
      cleared[flag] = 0;
    } else if (!is_shown && visible[place] != 0) {
      cleared[flag] = 1;
      visible[place] = 0;
    }
  }
}
