import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.charset.StandardCharsets;
import java.util.Properties;
import java.util.Scanner;

/** Reads properties files, each ended by NUL, and prints each one's values: NUL after a value, \1 after a file. */
public class ReadProperties {
  public static void main(String[] args) throws Exception {
    Scanner files = new Scanner(new InputStreamReader(System.in, StandardCharsets.UTF_8)).useDelimiter("\0");
    while (files.hasNext()) {
      Properties properties = new Properties();
      properties.load(new StringReader(files.next()));
      for (Object value : properties.values()) {
        System.out.write((value + "\0").getBytes(StandardCharsets.UTF_8));
      }
      System.out.write(1);
    }
    System.out.flush();
  }
}
