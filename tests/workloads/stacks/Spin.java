// The Java form of spin.c.
public class Spin {
  static int grindLeaf(int seed) {
    for (int i = 0; i < 2000000; i++) seed = seed * 31 + i;
    return seed;
  }

  public static void main(String[] arguments) {
    int seed = 1;
    for (int i = 0; i < 300; i++) seed = grindLeaf(seed);
    System.out.println("warm");
    // With an argument, it runs until it is stopped.
    while (arguments.length > 0) seed = grindLeaf(seed);
    System.out.println(seed);
  }
}
