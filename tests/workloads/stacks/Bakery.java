// Runs known chains of calls until it is stopped: in a loop, through zlib, and asleep.
package town;

import java.util.zip.Deflater;

public class Bakery {
  static final byte[] flour = new byte[1 << 16];
  static volatile int sink;

  static int kn\u00e9ter(int seed) {
    for (int i = 0; i < 5000; i++) seed = seed * 31 + i;
    return seed;
  }

  static class Oven {
    static void bake() {
      sink = kn\u00e9ter(sink); // bake calls
    }
  }

  static void pack() {
    Deflater deflater = new Deflater();
    deflater.setInput(flour);
    deflater.finish();
    deflater.deflate(new byte[flour.length]); // pack calls
    deflater.end();
  }

  static void rest() throws InterruptedException {
    Thread.sleep(1);
  }

  static void handle(Runnable baker) throws InterruptedException {
    for (int i = 0; i < 300; i++) baker.run();
    pack(); // handle calls
    rest();
  }

  public static void main(String[] arguments) throws InterruptedException {
    for (int i = 0; i < flour.length; i++) flour[i] = (byte) (i * i >> 7);
    for (int round = 0; ; round++) {
      handle(() -> Oven.bake());
      if (round == 50) System.out.println("warm");
    }
  }
}
