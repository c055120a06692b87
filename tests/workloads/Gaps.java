// The Java form of gaps.py, under 50 frames that have been compiled.
import java.util.Arrays;

public class Gaps {
  static double watch() {
    long[] gaps = new long[1 << 20];
    int count = 0;
    long start = System.nanoTime();
    for (long last = start, now; last - start < 3e9 && count < gaps.length; last = now) {
      now = System.nanoTime();
      if (now - last > 3_000 && now - last < 200_000) gaps[count++] = now - last;
    }
    Arrays.sort(gaps, 0, count);
    return gaps[count / 2] / 1000.0;
  }

  static double descend(int depth, java.util.function.DoubleSupplier leaf) {
    return depth == 0 ? leaf.getAsDouble() : descend(depth - 1, leaf);
  }

  public static void main(String[] arguments) {
    for (int i = 0; i < 100_000; i++) descend(46, () -> 0);
    System.out.println(descend(46, Gaps::watch));
  }
}
